"""The update rules. Each replica applies them to its own copy of the variables."""

import abc
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from keras_deepconv.training.recipes import Recipe

_ADAM_BETA_2, _ADAM_EPSILON = 0.999, 1e-7  # Keras's defaults.


def step_variable(value: Any) -> tf.Variable:
    """A variable that every replica changes in the same way."""
    aggregation = tf.VariableAggregation.ONLY_FIRST_REPLICA
    return tf.Variable(value, trainable=False, aggregation=aggregation)


def _zeros_like(weights: Sequence[tf.Variable]) -> list[tf.Variable]:
    return [step_variable(tf.zeros(weight.shape, weight.dtype)) for weight in weights]


class Optimizer(abc.ABC):
    """Create it in the strategy's scope.

    Attributes:
        slots: For each kind of state, a variable for each weight. Checkpoints use these names.
        counters: Any other state, likewise.
    """

    slots: dict[str, list[tf.Variable]]

    def __init__(self, weights: Sequence[tf.Variable], recipe: Recipe) -> None:
        self._weights, self._recipe = weights, recipe
        self.counters: dict[str, tf.Variable] = {}

    @abc.abstractmethod
    def apply(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor) -> None:
        """Updates the weights. Inside a replica, a variable's handle is that replica's own copy."""


class Momentum(Optimizer):
    """SGD with momentum and the papers' weight decay, which leaves biases alone."""

    def __init__(self, weights: Sequence[tf.Variable], recipe: Recipe) -> None:
        super().__init__(weights, recipe)
        self.slots = {"velocities": _zeros_like(weights)}

    def apply(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor) -> None:
        recipe = self._recipe
        for weight, velocity, gradient in zip(
            self._weights, self.slots["velocities"], gradients, strict=True
        ):
            if recipe.weight_decay and len(weight.shape) > 1:
                gradient += recipe.weight_decay * tf.convert_to_tensor(weight)
            tf.raw_ops.ResourceApplyKerasMomentum(
                var=weight.handle,
                accum=velocity.handle,
                lr=rate,
                grad=gradient,
                momentum=recipe.momentum,
            )


class AdamW(Optimizer):
    """`keras.optimizers.AdamW`, with the recipe's momentum as `beta_1`."""

    def __init__(self, weights: Sequence[tf.Variable], recipe: Recipe) -> None:
        super().__init__(weights, recipe)
        self.slots = {"first_moments": _zeros_like(weights), "second_moments": _zeros_like(weights)}
        # This is not the run's step, since loss scaling skips a step whose gradient overflows.
        self.counters = {"updates": step_variable(tf.constant(0, tf.int64))}

    def apply(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor) -> None:
        recipe, updates = self._recipe, self.counters["updates"]
        count = tf.cast(tf.convert_to_tensor(updates) + 1, tf.float32)
        tf.raw_ops.AssignAddVariableOp(resource=updates.handle, value=tf.constant(1, tf.int64))
        powers = {"beta1_power": recipe.momentum**count, "beta2_power": _ADAM_BETA_2**count}
        for weight, first, second, gradient in zip(
            self._weights, *self.slots.values(), gradients, strict=True
        ):
            if recipe.weight_decay:
                shrinkage = tf.convert_to_tensor(weight) * (recipe.weight_decay * rate)
                tf.raw_ops.AssignSubVariableOp(resource=weight.handle, value=shrinkage)
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=first.handle,
                v=second.handle,
                lr=rate,
                beta1=recipe.momentum,
                beta2=_ADAM_BETA_2,
                epsilon=_ADAM_EPSILON,
                grad=gradient,
                **powers,
            )


OPTIMIZERS: dict[str, type[Optimizer]] = {"sgd": Momentum, "adamw": AdamW}
