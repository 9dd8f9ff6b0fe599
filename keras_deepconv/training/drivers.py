"""Getting batches from a feed to the learner's step, under each kind of strategy."""

import gc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv.data.source import Shard
from keras_deepconv.training.learner import Learner

Batches = Callable[[Shard], Iterator[dict[str, np.ndarray]]]


def _specs(feed: Any, rows: int) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec(a.shape, a.dtype) for name, a in feed.blank(rows).items()}


def distribute(strategy: tf.distribute.Strategy, feed: Any, batches: Batches) -> Any:
    """A distributed data set of static shapes, for which each worker reads only its own share."""

    def dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
        shard = Shard(context.input_pipeline_id, context.num_input_pipelines)
        rows = context.get_per_replica_batch_size(feed.batch_size)

        def per_replica() -> Iterator[dict[str, np.ndarray]]:
            for batch in batches(shard):
                for start in range(0, feed.batch_size // shard.count, rows):
                    yield {name: array[start : start + rows] for name, array in batch.items()}

        local_replicas = context.num_replicas_in_sync // shard.count
        generated = tf.data.Dataset.from_generator(per_replica, output_signature=_specs(feed, rows))
        return generated.prefetch(2 * local_replicas)

    return strategy.distribute_datasets_from_function(dataset)


class Driver:
    """Runs steps in lockstep on every replica.

    Attributes:
        steps_at_once: How many steps run before the loop reads the loss again.
    """

    def __init__(self, learner: Learner, feed: Any, first_step: int) -> None:
        self.learner = learner
        self.steps_at_once = 16 if strategies.has_accelerator(learner.strategy) else 1
        self._validation_step = tf.function(self._validation_sums, autograph=False)
        self.start(feed, first_step)

    def start(self, feed: Any, first_step: int) -> None:
        self._batches = self._iterate(feed, lambda shard: feed.batches(first_step, shard))
        self._step = tf.function(self.learner.train_step, autograph=False)

    def _iterate(self, feed: Any, batches: Batches) -> Iterator[Any]:
        strategy = self.learner.strategy
        # On one CPU there is no transfer to overlap. And once a generator's data set exists,
        # TensorFlow makes `malloc` give memory back at once, which slows every step by a tenth.
        if strategy is tf.distribute.get_strategy() and not strategies.has_accelerator(strategy):
            return batches(Shard())
        return iter(distribute(strategy, feed, batches))

    def advance(self, steps: int) -> None:
        for _ in range(steps):
            self._step(next(self._batches))

    def close(self) -> None:
        """Stops reading. Left to the interpreter's exit, that would end in TensorFlow's errors."""
        vars(self).clear()
        gc.collect()

    def validate(self, feed: Any) -> np.ndarray:
        """The sums of the objective's scores over `feed`, then the photo count."""
        batches = self._iterate(feed, feed.batches)
        sums = [self._validation_step(next(batches)) for _ in range(feed.steps)]
        return np.sum(sums, axis=0, dtype=float)

    def _validation_sums(self, batch: Any) -> tf.Tensor:
        strategy = self.learner.strategy
        return strategy.reduce("SUM", strategy.run(self.learner.validation_sums, (batch,)), None)


class AsynchronousDriver(Driver):
    """Hands each batch to whichever worker is free, as in the GoogLeNet paper.

    The coordinator reads the photos, so workers need no access to them, and a batch whose worker
    dies is simply given to another.
    """

    def start(self, feed: Any, first_step: int) -> None:
        learner = self.learner
        self._coordinator = tf.distribute.coordinator.ClusterCoordinator(learner.strategy)
        self.steps_at_once = 8 * strategies.worker_count()
        self._batches = feed.batches(first_step)
        self._step = tf.function(learner.train_step, autograph=False)

    def advance(self, steps: int) -> None:
        for _ in range(steps):
            self._schedule(self._step, next(self._batches))
        self._coordinator.join()

    def validate(self, feed: Any) -> np.ndarray:
        pending = [self._schedule(self._validation_step, batch) for batch in feed.batches()]
        return np.sum(self._coordinator.fetch(pending), 0, float)

    def _schedule(self, function: Any, batch: dict[str, np.ndarray]) -> Any:
        return self._coordinator.schedule(function, (tf.nest.map_structure(tf.constant, batch),))


def driver_for(strategy: tf.distribute.Strategy) -> type[Driver]:
    return AsynchronousDriver if strategies.is_asynchronous(strategy) else Driver
