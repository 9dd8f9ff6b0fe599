"""The flags of the commands. A flag that is not given leaves the Python function's default."""
