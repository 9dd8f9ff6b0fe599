"""Where a network's weights start."""

import contextlib
import dataclasses
import math
import random
from collections.abc import Iterator

import keras

from keras_deepconv.applications.assemble import dtype_policy
from keras_deepconv.records import KERAS_INPUT, TORCHVISION_INPUT, Normalization


def initializer(name: str) -> keras.Initializer:
    return {
        "paper": keras.initializers.RandomNormal(stddev=0.01),
        "glorot": keras.initializers.GlorotUniform(),
        "he": keras.initializers.HeNormal(),
        "orthogonal": keras.initializers.Orthogonal(gain=math.sqrt(2)),
    }[name]


def normalization(initializer_name: str, rgb_mean: list[float] | None) -> Normalization:
    """The input that suits an initializer.

    The papers only subtract the mean. Their initializers shrink the signal layer by layer, and
    pixels in the hundreds make up for it. He's and orthogonal weights keep the signal's size, so
    they need pixels near one.
    """
    chosen = KERAS_INPUT if initializer_name in ("paper", "glorot") else TORCHVISION_INPUT
    if rgb_mean is None:
        return chosen
    first, green, last = rgb_mean if chosen.order == "rgb" else rgb_mean[::-1]
    return dataclasses.replace(chosen, mean=(first, green, last))


@contextlib.contextmanager
def building(init_seed: int, policy: str) -> Iterator[None]:
    """Seeds Keras's initializers and sets the precision, then puts the user's settings back."""
    state = random.getstate()
    random.seed(init_seed)  # Unseeded initializers draw their seeds from Python's generator.
    try:
        with dtype_policy(policy):
            yield
    finally:
        random.setstate(state)
