"""Runs the package's training step through Orbit, many steps to each call."""

from typing import Any

import orbit
import tensorflow as tf

from keras_deepconv.training.drivers import Driver, distribute
from keras_deepconv.training.learner import Learner


class _Trainer(orbit.StandardTrainer):
    def __init__(self, learner: Learner, data: Any) -> None:
        super().__init__(data, orbit.StandardTrainerOptions(use_tf_while_loop=True))
        self._learner = learner

    def train_step(self, iterator: Any) -> None:
        self._learner.train_step(next(iterator))


class OrbitDriver(Driver):
    """Keeps the loop on the device, since a TPU would otherwise wait for Python between steps."""

    def start(self, feed: Any, first_step: int) -> None:
        self.steps_at_once = 100
        data = distribute(
            self.learner.strategy, feed, lambda shard: feed.batches(first_step, shard)
        )
        self._trainer = _Trainer(self.learner, data)

    def advance(self, steps: int) -> None:
        self._trainer.train(tf.constant(steps))
