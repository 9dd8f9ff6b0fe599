"""What people see of each epoch: a log line, `metrics.json`, TensorBoard and the curves."""

import functools
from typing import Any

import tensorflow as tf

from keras_deepconv._util.progress import log
from keras_deepconv.images import pictures
from keras_deepconv.training.history import History
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import Run, record_progress

_EPOCHS_BETWEEN_CURVES = 10  # Drawing takes longer than a small run's epoch.


class EpochLog:
    """Does nothing in the processes of a cluster that do not write."""

    def __init__(self, run: Run, recipe: Recipe) -> None:
        self._run, self._recipe = run, recipe

    def add(self, history: History) -> None:
        """Reports the last epoch of `history`."""
        if not self._run.plan.writes:
            return
        row = history.epochs[-1]
        shown = ["loss", "accuracy", "validation_loss", "validation_accuracy"]
        if f"validation_{self._recipe.monitor}" not in shown:
            shown.append(f"validation_{self._recipe.monitor}")
        scores = [f"{name.replace('_', ' ')} {row[name]:.3f}" for name in shown if name in row]
        log.info("Epoch %d/%d: %s", row["epoch"], self._recipe.epochs, ", ".join(scores))

        with self._summary_writer.as_default(step=int(row["epoch"])):
            for name in row.keys() - {"epoch", "step"}:
                tf.summary.scalar(name, row[name])
        self._summary_writer.flush()
        record_progress(self._run, history)
        if len(history.epochs) % _EPOCHS_BETWEEN_CURVES == 0:
            self.draw_curves(history)

    def draw_curves(self, history: History) -> None:
        plan = self._run.plan
        if plan.writes and history.epochs:
            with plan.folder.writing("curves.png") as draft:
                names = ("loss", "accuracy", "learning_rate")
                pictures.curves(draft, history.epochs, names, history.best_epoch)

    @functools.cached_property
    def _summary_writer(self) -> Any:
        return tf.summary.create_file_writer(self._run.plan.folder.path("logs"))
