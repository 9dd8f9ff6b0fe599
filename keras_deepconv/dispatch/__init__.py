"""The public functions that take any kind of model or data, and choose the code for it."""
