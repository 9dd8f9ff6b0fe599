"""Checkpoints: all of a run's state in one piece, so that it resumes exactly."""

import dataclasses
import json
import time
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_deepconv.errors import TrainingError, first_line
from keras_deepconv.models.run_folder import CHECKPOINTS, RunFolder
from keras_deepconv.training.health import divergence
from keras_deepconv.training.history import History
from keras_deepconv.training.learner import Learner

_LONGEST_GAP = 600.0  # Seconds of work that a crash may cost within an epoch.
_MOST_TIME_SAVING = 0.1


class Snapshots:
    """Saves the learner, the history and the best weights together.

    TensorFlow points to a new checkpoint only once it is whole, and deletes the old one after that.
    """

    def __init__(self, folder: RunFolder, learner: Learner, writes: bool) -> None:
        self._learner, self._writes = learner, writes
        self._directory = folder.path(CHECKPOINTS)
        with tf.device("CPU:0"):
            self._best = [tf.Variable(v.numpy(), trainable=False) for v in learner.scored]
            self._history = tf.Variable("", trainable=False)
        self._checkpoint = tf.train.Checkpoint(
            learner=learner.state, best=learner.by_name(self._best), history=self._history
        )
        self._manager = tf.train.CheckpointManager(self._checkpoint, self._directory, max_to_keep=1)
        self._saved_at, self._seconds_to_save = time.monotonic(), 0.0

    def restore(self) -> History | None:
        """Loads the latest checkpoint and returns its history, or None if there is none."""
        latest = self._manager.latest_checkpoint
        if latest is not None:
            try:
                self._checkpoint.restore(latest).assert_consumed()
            except (tf.errors.OpError, AssertionError, ValueError) as error:
                raise TrainingError(f"Cannot resume from {latest}: {first_line(error)}.") from error
        if self._writes:
            self._delete_unfinished_files()  # A process may have been killed while it was saving.
        return None if latest is None else History(**json.loads(self._history.numpy()))

    def keep_as_best(self, values: Sequence[np.ndarray] | None = None) -> None:
        """Keeps `values`, or by default those that were last validated."""
        if values is None:
            values = [variable.numpy() for variable in self._learner.scored]
        for kept, value in zip(self._best, values, strict=True):
            kept.assign(value)

    def best_values(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._best]

    def is_due(self, at_epoch_end: bool) -> bool:
        """After each epoch, unless epochs are so short that saving would slow the run."""
        waited = time.monotonic() - self._saved_at
        if at_epoch_end:
            return waited > self._seconds_to_save / _MOST_TIME_SAVING
        return waited > _LONGEST_GAP

    def save(self, history: History) -> None:
        learner = self._learner
        # The loss is measured before each update, so it says nothing about the last one.
        if not all(np.isfinite(tf.reduce_sum(v.value)) for v in learner.model_variables):
            symptom = "The weights stopped being finite"
            raise divergence(symptom, learner.steps_done(), learner.recipe.learning_rate)
        if not self._writes:
            return
        start = time.monotonic()
        history.rate_factor = float(learner.rate_factor.numpy())
        self._history.assign(json.dumps(dataclasses.asdict(history)))
        try:
            self._manager.save(learner.steps_done())
        except tf.errors.OpError as error:
            self._delete_unfinished_files()
            raise TrainingError(
                f"Cannot write a checkpoint to {self._directory}: {_reason(error)}. Earlier "
                "checkpoints are kept; make room or mend the folder, and repeat the command."
            ) from error
        self._saved_at = time.monotonic()
        self._seconds_to_save = self._saved_at - start

    def _delete_unfinished_files(self) -> None:
        """Deletes what a save that never finished has left beside the latest checkpoint."""
        if not tf.io.gfile.isdir(self._directory):
            return
        latest = (tf.train.latest_checkpoint(self._directory) or "").replace("\\", "/")
        kept_prefix = latest.rpartition("/")[2] + "."
        for entry in tf.io.gfile.listdir(self._directory):
            name = entry.strip("/")
            is_ours = name.startswith(("ckpt-", "checkpoint.tmp"))
            if is_ours and not name.startswith(kept_prefix):
                path = f"{self._directory}/{name}"
                delete = tf.io.gfile.rmtree if tf.io.gfile.isdir(path) else tf.io.gfile.remove
                delete(path)


def _reason(error: tf.errors.OpError) -> str:
    if isinstance(error, tf.errors.ResourceExhaustedError):
        return "the disk is full"
    return first_line(error)
