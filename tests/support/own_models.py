"""Small Keras models as users build them, and photos in memory to train them on."""

import keras
import numpy as np
from keras import layers

from keras_deepconv.applications import inception_module
from tests.support.samples import COLORS, blobs

SIDE = 16
NAMES = list(COLORS)


def color_arrays(count=60, side=SIDE, first=0):
    """Noisy photos in three colours, and each one's class number."""
    labels, colors = np.arange(count) % 3, np.array(list(COLORS.values()))
    noise = np.stack([blobs(side, side, first + number) for number in range(count)])
    return (0.7 * colors[labels][:, None, None] + 0.3 * noise).astype("uint8"), labels


def small_classifier(classes=3, activation="softmax", seed=0, front=(), **conv):
    keras.utils.set_random_seed(seed)
    return keras.Sequential(
        [
            keras.Input((SIDE, SIDE, 3)),
            *front,
            layers.Conv2D(8, 3, activation="relu", **conv),
            layers.GlobalAveragePooling2D(),
            layers.Dense(classes, activation),
        ]
    )


def inception_network(classes=3, side=32, batch_norm=True):
    x = inputs = keras.Input((side, side, 3))
    x = layers.Conv2D(8, 3, padding="same", activation="relu")(x)
    for stage in ("a", "b", "c"):
        x = layers.MaxPooling2D()(x)
        for number in (1, 2):
            name = f"{stage}{number}"
            x = inception_module(x, 4, 4, 8, 2, 4, 4, name=name, batch_norm=batch_norm)
    x = layers.GlobalAveragePooling2D()(x)
    return keras.Model(inputs, layers.Dense(classes, "softmax")(x))


def as_if_trained(model, seed=0):
    """Gives the biases values, as any training would."""
    random = np.random.default_rng(seed)
    for weight in model.weights:
        if weight.name in ("bias", "beta"):
            weight.assign(random.normal(0, 0.05, weight.shape))
    return model


def flat(model):
    return np.concatenate([array.ravel() for array in model.get_weights()])
