"""The one training loop: steps, validation, checkpoints, and what people see of them."""

import contextlib
import time

import numpy as np

from keras_deepconv import strategies
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.feeding.feeds import OrderedFeed, ShuffledFeed
from keras_deepconv.errors import warn
from keras_deepconv.training.callbacks import Callbacks
from keras_deepconv.training.drivers import Driver, driver_for
from keras_deepconv.training.epoch_log import EpochLog
from keras_deepconv.training.health import LossWatch, divergence, exit_for, stop_requests
from keras_deepconv.training.history import History
from keras_deepconv.training.learner import Learner
from keras_deepconv.training.runs import Run
from keras_deepconv.training.snapshots import Snapshots

Row = dict[str, float]


def train_epochs(
    run: Run,
    learner: Learner,
    training: ShuffledFeed,
    validation: OrderedFeed,
    callbacks: Callbacks,
    score_start: bool,
) -> tuple[History, list[np.ndarray]]:
    """Trains from the run folder's checkpoint, if it has one, until the recipe says to stop.

    Returns:
        The history, and the best epoch's values of the learner's `model_variables`.
    """
    plan = run.plan
    snapshots = Snapshots(plan.folder, learner, plan.writes)
    restored = snapshots.restore()
    history = restored or History()
    if restored is not None:
        log.info("Resuming at step %d.", learner.steps_done())
        epoch_limit = history.epoch_limit or plan.first_epochs
        if history.stopped_because and epoch_limit and learner.recipe.epochs > epoch_limit:
            history.reopen()
        learner.plateaus.assign(history.plateaus)
        learner.rate_factor.assign(history.rate_factor)
    watch = LossWatch(learner.objective.chance_loss, learner.recipe.learning_rate)
    epoch_log = EpochLog(run, learner.recipe)

    def end_epoch(row: Row) -> None:
        is_start = row["epoch"] == 0  # Keras has no such epoch, so callbacks are not told of it.
        listeners = Callbacks() if is_start else callbacks
        row |= _validate(driver, validation, listeners)
        may_stall = not watch.is_still_starting([*history.epochs, row])
        if history.add(row, learner.recipe, may_stall):
            snapshots.keep_as_best()
        learner.plateaus.assign(history.plateaus)
        listeners.end_epoch(history)
        epoch_log.add(history)

    if not history.stopped_because:
        driver_class = plan.options.driver or driver_for(plan.strategy)
        driver = driver_class(learner, training, learner.steps_done())
        with contextlib.closing(driver):
            if restored is None:
                if score_start:
                    end_epoch({"epoch": 0})
                snapshots.save(history)
            callbacks.begin_training()
            with stop_requests() as signals:
                while not history.stopped_because:
                    row = _train_one_epoch(driver, history, snapshots, watch, callbacks, signals)
                    end_epoch(row)
                    if history.stopped_because or snapshots.is_due(at_epoch_end=True):
                        snapshots.save(history)
        if chosen := callbacks.end_training(history, snapshots.best_values()):
            log.info("Keeping the weights that a callback chose.")
            snapshots.keep_as_best(chosen)
            snapshots.save(history)
        if signals:
            raise exit_for(signals)
    epoch_log.draw_curves(history)
    if verdict := watch.verdict(history.epochs):
        warn(verdict)
        history.stopped_because = f"{history.stopped_because}; no better than guessing"
    return history, snapshots.best_values()


def _train_one_epoch(
    driver: Driver,
    history: History,
    snapshots: Snapshots,
    watch: LossWatch,
    callbacks: Callbacks,
    signals: list[int],
) -> Row:
    """Takes the steps that remain of the current epoch, and returns its training scores."""
    learner, recipe = driver.learner, driver.learner.recipe
    epoch = history.last_epoch + 1
    step = first_step = learner.steps_done()
    end_step = epoch * learner.steps_per_epoch
    start_step = end_step - learner.steps_per_epoch
    callbacks.begin_epoch(epoch)
    rate, start_time = float(learner.rate()), time.perf_counter()
    totals = learner.totals.numpy()
    all_photos = recipe.epochs * learner.steps_per_epoch * recipe.batch_size
    with progress_bar(None, f"Epoch {epoch}/{recipe.epochs}", all_photos) as bar:
        bar.n = bar.last_print_n = bar.initial = step * recipe.batch_size
        while step < end_step:
            if strategies.any_worker(learner.strategy, bool(signals)):
                snapshots.save(history)
                raise exit_for(signals)
            steps = min(driver.steps_at_once, end_step - step)
            callbacks.begin_steps(step - start_step)
            driver.advance(steps)
            step += steps
            before, totals = totals, learner.totals.numpy()
            loss = _means(learner, totals - before)["loss"]
            watch.see(loss, step, steps)
            bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
            bar.update(steps * recipe.batch_size)
            callbacks.end_steps(step - 1 - start_step, _means(learner, totals))
            if callbacks.stop_requested:
                break
            if snapshots.is_due(at_epoch_end=False):
                snapshots.save(history)
    speed = (step - first_step) * recipe.batch_size / (time.perf_counter() - start_time)
    learner.totals.assign(np.zeros_like(totals))
    row = {"epoch": epoch, "step": learner.steps_done(), "learning_rate": rate}
    return row | _means(learner, totals) | {"images_per_second": speed}


def _validate(driver: Driver, validation: OrderedFeed, callbacks: Callbacks) -> Row:
    if not len(validation):
        return {}
    learner = driver.learner
    callbacks.begin_validation()
    means = _means(learner, driver.validate(validation))
    callbacks.end_validation(validation.steps - 1, means)
    if not np.isfinite(means["loss"]):
        symptom = "The validation loss stopped being finite"
        raise divergence(symptom, learner.steps_done(), learner.recipe.learning_rate)
    return {f"validation_{name}": value for name, value in means.items()}


def _means(learner: Learner, sums: np.ndarray) -> Row:
    """`sums` holds a total for each of the objective's scores, and then the number of photos."""
    *totals, photos = sums
    names = learner.objective.score_names
    means = {name: float(total / max(photos, 1)) for name, total in zip(names, totals, strict=True)}
    return means | {"images": int(photos)}
