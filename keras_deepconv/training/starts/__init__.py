"""What a classifier's run begins from: one of our networks, or a user's own Keras model."""
