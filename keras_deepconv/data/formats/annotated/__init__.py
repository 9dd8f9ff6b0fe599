"""What all exports of labelling tools share: finding annotation files, photos and splits."""
