"""Whole runs on a miniature network, which takes the place of VGG."""

import dataclasses
import sys

import keras
import numpy as np

from keras_deepconv.networks import vgg
from keras_deepconv.networks.blocks import ConvStyle, classifier, conv_relu, dropout


def miniature(x, architecture, top, initializer):
    style = ConvStyle(architecture.batch_norm, initializer=initializer)
    x = keras.layers.AveragePooling2D(4)(x)
    x = keras.layers.GlobalAveragePooling2D()(conv_relu(x, 16, 3, style, "block1_conv1"))
    return classifier(dropout(x, top.dropout, "dropout"), top, style)


def use_miniature(monkeypatch=None):
    family = dataclasses.replace(vgg.FAMILY, graph=miniature)
    if monkeypatch is None:
        vgg.FAMILY = family
    else:
        monkeypatch.setattr(vgg, "FAMILY", family)


def saved_weights(run):
    weights = keras.saving.load_model(run / "model.keras").get_weights()
    return np.concatenate([array.ravel() for array in weights])


def miniature_command(*arguments, signal_at=None):
    """The command line on the miniature. `signal_at` is (signal, "step" or "save", count)."""
    return [sys.executable, "-m", "tests.support.runs", repr(signal_at), *map(str, arguments)]


def _signal_itself(number, moment, count):
    import os

    import tensorflow as tf

    from keras_deepconv.training.drivers import Driver

    # A checkpoint's files are written before the manager records it as the latest.
    owner, name = (
        (Driver, "advance") if moment == "step" else (tf.train.CheckpointManager, "_record_state")
    )
    original, calls = getattr(owner, name), []

    def counted(*args):
        calls.append(None)
        if len(calls) == count:
            os.kill(os.getpid(), number)
        return original(*args)

    setattr(owner, name, counted)


if __name__ == "__main__":
    import ast

    from keras_deepconv.cli.main import main
    from keras_deepconv.training import snapshots

    use_miniature()
    snapshots._MOST_TIME_SAVING = float("inf")  # Save after every epoch, however short.
    if plan := ast.literal_eval(sys.argv[1]):
        _signal_itself(*plan)
    sys.exit(main(sys.argv[2:]))
