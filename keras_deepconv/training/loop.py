"""The one training loop: steps, validation, checkpoints, and what people see of them."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.models.run_folder import RunFolder
from keras_deepconv.training.drivers import Driver
from keras_deepconv.training.health import LossWatch, obey, stop_requests
from keras_deepconv.training.history import History
from keras_deepconv.training.learner import Learner
from keras_deepconv.training.snapshots import Snapshots


class Loop:
    """Trains from the run folder's checkpoint, if it has one, until the recipe says to stop.

    Args:
        on_epoch: Called with the history after each epoch, in the process that writes.
    """

    def __init__(
        self,
        learner: Learner,
        training: Any,
        validation: Any,
        folder: RunFolder,
        driver_class: type[Driver],
        on_epoch: Callable[[History], None],
    ) -> None:
        self._learner, self._training, self._validation = learner, training, validation
        self._folder, self._driver_class, self._on_epoch = folder, driver_class, on_epoch
        self._writes = strategies.is_chief(learner.strategy)
        self._snapshots = Snapshots(folder.path("checkpoints"), learner, self._writes)
        self._watch = LossWatch(learner.objective.chance_loss, learner.recipe.learning_rate)
        restored = self._snapshots.restore()
        self.is_resumed = restored is not None
        self.history = restored or History()

    def best_values(self) -> list[np.ndarray]:
        """The best epoch's values of the learner's `model_variables`."""
        return [variable.numpy() for variable in self._snapshots.best]

    def run(self, score_start: bool = False) -> None:
        """`score_start` makes the starting weights epoch 0, which later epochs must beat."""
        learner, history = self._learner, self.history
        step = int(learner.step.numpy())
        if self.is_resumed:
            log.info("Resuming at step %d.", step)
        if history.stopped_because:
            return
        driver = self._driver_class(learner, self._training, step)
        with contextlib.closing(driver):
            if not self.is_resumed:
                if score_start:
                    self._record({"epoch": 0}, driver)
                self._save()
            with stop_requests() as received:
                while not history.stopped_because:
                    self._run_epoch(driver, received)
                    if history.stopped_because or self._snapshots.is_due(at_epoch_end=True):
                        self._save()
        if received:
            raise obey(received)

    def _run_epoch(self, driver: Driver, received: list[int]) -> None:
        learner, recipe = self._learner, self._learner.recipe
        epoch = int(self.history.epochs[-1]["epoch"]) + 1 if self.history.epochs else 1
        step = first = int(learner.step.numpy())
        end = epoch * learner.steps_per_epoch
        rate, start = float(learner.rate()), time.perf_counter()
        totals = learner.totals.numpy()
        remaining = (recipe.epochs * learner.steps_per_epoch - step) * recipe.batch_size
        with progress_bar(None, f"Epoch {epoch}/{recipe.epochs}", remaining) as bar:
            bar.total += step * recipe.batch_size
            bar.n = bar.last_print_n = bar.initial = step * recipe.batch_size
            while step < end:
                if strategies.any_worker(learner.strategy, bool(received)):
                    self._save()
                    raise obey(received)
                steps = min(driver.steps_at_once, end - step)
                driver.advance(steps)
                step += steps
                before, totals = totals, learner.totals.numpy()
                loss = float((totals[0] - before[0]) / max(totals[-1] - before[-1], 1))
                self._watch.see(loss, step, steps)
                bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
                bar.update(steps * recipe.batch_size)
                if self._snapshots.is_due(at_epoch_end=False):
                    self._save()
        speed = (end - first) * recipe.batch_size / (time.perf_counter() - start)
        row = {"epoch": epoch, "step": int(learner.step.numpy()), "learning_rate": rate}
        learner.totals.assign(0 * totals)
        self._record(row | self._means(totals) | {"images_per_second": speed}, driver)

    def _record(self, row: dict[str, float], driver: Driver) -> None:
        learner = self._learner
        if len(self._validation):
            sums = driver.validate(self._validation)
            row |= {f"validation_{name}": value for name, value in self._means(sums).items()}
            if not np.isfinite(sums[0]):
                step = int(learner.step.numpy())
                raise self._watch.diverged("The validation loss stopped being finite", step)
        if self.history.add(row, learner.recipe):
            self._snapshots.keep_as_best()
        learner.plateaus.assign(self.history.plateaus)
        if self._writes:
            shown = ("loss", "accuracy", "validation_loss", "validation_accuracy", "validation_iou")
            scores = [f"{name.replace('_', ' ')} {row[name]:.3f}" for name in shown if name in row]
            log.info("Epoch %d/%d: %s", row["epoch"], learner.recipe.epochs, ", ".join(scores))
            self._write_summaries(row)
            self._on_epoch(self.history)

    def _means(self, sums: np.ndarray) -> dict[str, float]:
        names = self._learner.objective.score_names
        means = {name: float(sums[i] / max(sums[-1], 1)) for i, name in enumerate(names)}
        return means | {"images": int(sums[-1])}

    def _write_summaries(self, row: dict[str, float]) -> None:
        if not hasattr(self, "_summaries"):
            self._summaries = tf.summary.create_file_writer(self._folder.path("logs"))
        with self._summaries.as_default(step=int(row["epoch"])):
            for name in row.keys() - {"epoch", "step"}:
                tf.summary.scalar(name, row[name])
        self._summaries.flush()

    def _save(self) -> None:
        # The loss is measured before each update, so it cannot vouch for the last one.
        live = (variable.value for variable in self._learner.model_variables)
        if not all(np.isfinite(tf.reduce_sum(variable)) for variable in live):
            raise self._watch.diverged(
                "The weights stopped being finite", self._learner.step.numpy()
            )
        self._snapshots.save(self.history)
