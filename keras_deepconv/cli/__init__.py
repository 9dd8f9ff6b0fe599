"""The command line. A command imports its job only when it runs, so help needs no TensorFlow."""
