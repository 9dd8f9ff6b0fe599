"""A learner on a tiny model, fed from arrays."""

import itertools

import keras
import numpy as np
import tensorflow as tf

from keras_deepconv.data.feeding.augmenter import Augmenter
from keras_deepconv.data.source import Shard
from keras_deepconv.images.augmentation import AUGMENTATIONS
from keras_deepconv.training.drivers import driver_for
from keras_deepconv.training.initialization import building
from keras_deepconv.training.learner import Learner
from keras_deepconv.training.objectives import Classification
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.starts.known_network import interface_of_our_networks

RECIPE = Recipe(
    "test", AUGMENTATIONS["googlenet"], 1000, 8, 0.01, weight_decay=0.05, schedule="step"
)


class ArrayFeed:
    """The same batch of 8, again and again."""

    batch_size, steps_per_epoch = 8, 10

    def __init__(self):
        random = np.random.default_rng(0)
        self.batch = {
            "images": random.integers(256, size=(8, 10, 10, 3), dtype="uint8"),
            "extents": np.full((8, 2), 10, "int32"),
            "draws": random.random((8, 9), "float32"),
            "labels": np.arange(8, dtype="int32") % 3,
        }

    def blank(self, rows):
        return {name: array[:rows] for name, array in self.batch.items()}

    def batches(self, first_step=0, shard=Shard()):  # noqa: B008
        return itertools.repeat({k: v[shard.index :: shard.count] for k, v in self.batch.items()})


def tiny_model(dropout=0.0, batch_norm=False):
    x = inputs = keras.Input((8, 8, 3))
    x = keras.layers.Conv2D(4, 3, activation="relu")(keras.layers.Rescaling(1 / 64)(x))
    x = keras.layers.BatchNormalization(momentum=0.5)(x) if batch_norm else x
    x = keras.layers.Dropout(dropout)(keras.layers.Flatten()(x))
    return keras.Model(inputs, keras.layers.Dense(3, dtype="float32")(x))


def make_learner(strategy=None, recipe=RECIPE, policy="float32", build=tiny_model, **options):
    strategy = strategy or tf.distribute.get_strategy()
    objective = Classification(
        Augmenter(recipe.augmentation, 8),
        [1, 1, 1],
        recipe.label_smoothing,
        interface_of_our_networks(recipe),
    )
    with strategy.scope(), building(0, policy):
        return Learner(build(), objective, recipe, strategy, ArrayFeed.steps_per_epoch, **options)


def after_steps(learner, steps, feed=None, driver=None):
    """The weights and then the totals, as one vector."""
    (driver or driver_for(learner.strategy))(learner, feed or ArrayFeed(), 0).advance(steps)
    arrays = [*learner.model.get_weights(), learner.totals.numpy()]
    return np.concatenate([array.ravel() for array in arrays])
