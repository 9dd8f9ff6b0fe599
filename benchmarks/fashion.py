"""Fashion-MNIST, from Debian's `dataset-fashion-mnist`, as class folders."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image

SOURCE = Path("/usr/share/datasets/fashion-mnist")
NAMES = ("top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot")


def _read(stem):
    images, labels = (
        np.frombuffer(gzip.decompress((SOURCE / f"{stem}-{kind}-ubyte.gz").read_bytes()), "u1")
        for kind in ("images-idx3", "labels-idx1")
    )
    return images[16:].reshape(-1, 28, 28), labels[8:]


def write_folders(root, train, val, test):
    """Validation photos follow the training ones; test photos are from the official test set."""
    for split, stem, first, count in (
        ("train", "train", 0, train),
        ("val", "train", train, val),
        ("test", "t10k", 0, test),
    ):
        images, labels = _read(stem)
        for index in range(first, first + count):
            path = root / split / NAMES[labels[index]] / f"{index}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(images[index]).save(path)
    return root
