"""From a `model` argument to a model with its input convention, class names and identity."""
