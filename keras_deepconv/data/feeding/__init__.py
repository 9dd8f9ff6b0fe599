"""From labelled images to the augmented batches that training takes."""
