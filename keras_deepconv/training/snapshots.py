"""Checkpoints: all of a run's state in one piece, so that it resumes exactly."""

import dataclasses
import json
import time

import tensorflow as tf

from keras_deepconv.errors import TrainingError, first_line
from keras_deepconv.training.history import History
from keras_deepconv.training.learner import Learner

_LONGEST_GAP = 600.0  # Seconds of work that a crash may cost within an epoch.
_MOST_TIME_SAVING = 0.1


class Snapshots:
    """Saves the learner, the history and the best weights together.

    TensorFlow points to a new checkpoint only once it is whole, and deletes the old one after that.
    """

    def __init__(self, directory: str, learner: Learner, writes: bool) -> None:
        self._learner, self._writes = learner, writes
        with tf.device("CPU:0"):
            self.best = [tf.Variable(v.numpy(), trainable=False) for v in learner.scored]
            self._history = tf.Variable("", trainable=False)
        self._checkpoint = tf.train.Checkpoint(
            learner=learner.state, best=learner.by_name(self.best), history=self._history
        )
        self._manager = tf.train.CheckpointManager(self._checkpoint, directory, max_to_keep=1)
        self._saved_at, self._cost = time.monotonic(), 0.0

    def restore(self) -> History | None:
        latest = self._manager.latest_checkpoint
        if latest is None:
            return None
        try:
            self._checkpoint.restore(latest).assert_consumed()
        except (tf.errors.OpError, AssertionError, ValueError) as error:
            raise TrainingError(f"Cannot resume from {latest}: {first_line(error)}.") from error
        return History(**json.loads(self._history.numpy()))

    def keep_as_best(self) -> None:
        for kept, variable in zip(self.best, self._learner.scored, strict=True):
            kept.assign(variable.numpy())

    def is_due(self, at_epoch_end: bool) -> bool:
        """After each epoch, unless epochs are so short that saving would slow the run."""
        waited = time.monotonic() - self._saved_at
        return waited > (self._cost / _MOST_TIME_SAVING if at_epoch_end else _LONGEST_GAP)

    def save(self, history: History) -> None:
        if not self._writes:
            return
        start = time.monotonic()
        self._history.assign(json.dumps(dataclasses.asdict(history)))
        self._manager.save(int(self._learner.step.numpy()))
        self._saved_at = time.monotonic()
        self._cost = self._saved_at - start
