"""Each paper's table, and the short function that turns it into Keras layers."""
