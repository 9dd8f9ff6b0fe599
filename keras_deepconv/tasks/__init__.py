"""One module for each job that a user does."""
