"""Data that a Python program holds: arrays, pairs, a DataFrame or a `tf.data.Dataset`."""
