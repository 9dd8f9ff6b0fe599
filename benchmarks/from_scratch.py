"""Trains GoogLeNet and VGG A from random weights on part of Fashion-MNIST.

Needs Debian's `dataset-fashion-mnist` (Xiao, Rasul and Vollgraf; MIT licence).
"""

import tempfile
from pathlib import Path

import keras_deepconv
from benchmarks import fashion, results

SHARED = {"recipe": "modern", "augmentation": "vgg", "scales": (224, 240), "color": "none"}
RUNS = {
    "vgg-a": {"image_size": 32, "epochs": 4},
    "googlenet": {"image_size": 80, "epochs": 3, "auxiliary_weight": 0.3},
}


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        data = fashion.write_folders(Path(scratch, "data"), train=8000, val=500, test=2000)
        for network, settings in RUNS.items():
            run = keras_deepconv.train(network, data, Path(scratch, network), **SHARED, **settings)
            accuracy = results.percent(run.test["top1"], run.test["top1_interval"])
            rows.append([network, settings["image_size"], settings["epochs"], accuracy])
    results.record("from_scratch", ["Network", "Side", "Epochs", "Test top-1, %"], rows)


if __name__ == "__main__":
    main()
