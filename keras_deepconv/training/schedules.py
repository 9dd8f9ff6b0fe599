"""The learning rate at each step."""

import math

import tensorflow as tf

from keras_deepconv.training.recipes import Recipe


def learning_rate(
    recipe: Recipe, step: tf.Tensor, steps_per_epoch: int, plateaus: tf.Tensor
) -> tf.Tensor:
    """The rate of the step numbered `step`, from 0, after `plateaus` validation plateaus."""
    position = tf.cast(step, tf.float32)
    last = recipe.epochs * steps_per_epoch
    # A shortened run still spends most of its time past the warm-up.
    warmup = min(recipe.warmup_epochs * steps_per_epoch, last / 4)
    if recipe.schedule == "constant":
        factor = 1.0
    elif recipe.schedule == "cosine":
        done = tf.clip_by_value((position - warmup) / (last - warmup), 0, 1)
        factor = (1 + tf.cos(math.pi * done)) / 2
    else:
        decays = plateaus
        if recipe.schedule == "step":
            decays = step // (recipe.decay_epochs * steps_per_epoch)
        factor = recipe.decay_factor ** tf.cast(decays, tf.float32)
    return recipe.learning_rate * factor * tf.minimum((position + 1) / max(warmup, 1), 1.0)
