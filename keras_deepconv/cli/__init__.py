"""The command line: the only place that defines flags. It imports a job only when it runs."""
