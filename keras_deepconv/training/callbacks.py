"""Runs Keras callbacks inside our own loop, and acts on what they ask for."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import keras
import numpy as np

from keras_deepconv.errors import UsageError
from keras_deepconv.training.history import History
from keras_deepconv.training.learner import Learner

Values = list[np.ndarray]
_NOT_LOGGED = ("epoch", "step", "images", "validation_images", "images_per_second")


def log_names(score_names: Sequence[str], has_validation: bool) -> list[str]:
    """The keys of the logs at the end of an epoch."""
    validated = [f"val_{name}" for name in score_names] if has_validation else []
    return [*score_names, *validated, "learning_rate"]


def _as_logs(row: Mapping[str, float]) -> dict[str, float]:
    kept = (name for name in row if name not in _NOT_LOGGED)
    return {name.replace("validation_", "val_", 1): row[name] for name in kept}


class Callbacks:
    """The hooks of `fit`, for a run without callbacks. Epochs count from 1, as in our history."""

    stop_requested = False

    def begin_training(self) -> None: ...
    def begin_epoch(self, epoch: int) -> None: ...
    def begin_steps(self, first: int) -> None: ...
    def end_steps(self, last: int, means: Mapping[str, float]) -> None: ...
    def begin_validation(self) -> None: ...
    def end_validation(self, last: int, means: Mapping[str, float]) -> None: ...
    def end_epoch(self, history: History) -> None: ...

    def end_training(self, history: History, best: Values) -> Values | None:
        """The weights that a callback has put in the place of `best`, if one has."""
        return None


class KerasCallbacks(Callbacks):
    """Create it in the strategy's scope.

    Args:
        model: What the callbacks get as `self.model`. It shares the learner's variables.
    """

    def __init__(
        self, callbacks: Sequence[keras.callbacks.Callback], learner: Learner, model: keras.Model
    ) -> None:
        self._learner, self._model, recipe = learner, model, learner.recipe
        # This optimizer never takes a step. Callbacks read and set the rate through it.
        kind = keras.optimizers.AdamW if recipe.optimizer == "adamw" else keras.optimizers.SGD
        model.compile(kind(recipe.learning_rate), auto_scale_loss=False)
        model.stop_training = False
        self._list = keras.callbacks.CallbackList(
            list(callbacks),
            model=model,
            epochs=recipe.epochs,
            steps=learner.steps_per_epoch,
            verbose=0,
        )
        self._trained_count = len(model.trainable_variables)
        self._epochs_by_weights: dict[bytes, int] = {}
        self._last_logs: dict[str, float] = {}

    def begin_training(self) -> None:
        with self._listening():
            self._list.on_train_begin()

    def begin_epoch(self, epoch: int) -> None:
        with self._listening():
            self._list.on_epoch_begin(epoch - 1)
        if len(self._model.trainable_variables) != self._trained_count:
            raise UsageError(
                "A callback has changed which layers are trainable, which a run cannot follow. "
                "Make two runs, and give the first as the `model` of the second."
            )

    def begin_steps(self, first: int) -> None:
        with self._listening():
            self._list.on_train_batch_begin(first)

    def end_steps(self, last: int, means: Mapping[str, float]) -> None:
        with self._listening():
            self._list.on_train_batch_end(last, _as_logs(means))

    def begin_validation(self) -> None:
        self._list.on_test_begin()
        self._list.on_test_batch_begin(0)

    def end_validation(self, last: int, means: Mapping[str, float]) -> None:
        self._list.on_test_batch_end(last, _as_logs(means))
        self._list.on_test_end(_as_logs(means))

    def end_epoch(self, history: History) -> None:
        """The callbacks see the weights that were validated, which may be a Polyak average."""
        learner, self._last_logs = self._learner, _as_logs(history.epochs[-1])
        scored = [variable.numpy() for variable in learner.scored]
        self._epochs_by_weights[_signature(scored)] = history.last_epoch
        with self._showing(scored) as changed, self._listening():
            self._list.on_epoch_end(history.last_epoch - 1, self._last_logs)
        if changed:
            _assign(learner.model_variables, changed)
            _assign(learner.scored, changed)
        if self.stop_requested and not history.stopped_because:
            history.stopped_because = "a callback stopped it"

    def end_training(self, history: History, best: Values) -> Values | None:
        with self._showing(best) as changed:
            self._list.on_train_end(self._last_logs)
        if not changed:
            return None
        history.choose(self._epochs_by_weights.get(_signature(changed)), self._learner.recipe)
        return changed

    @contextlib.contextmanager
    def _listening(self) -> Iterator[None]:
        """Shows the current learning rate, and afterwards takes over any change to it."""
        learner, optimizer = self._learner, self._model.optimizer
        shown = float(learner.rate())
        optimizer.learning_rate = shown
        yield
        wanted = float(optimizer.learning_rate.numpy())
        if wanted != shown:
            learner.rate_factor.assign(1.0)
            scheduled = float(learner.rate())
            learner.rate_factor.assign(wanted / scheduled if scheduled else 1.0)
        self.stop_requested = bool(self._model.stop_training)

    @contextlib.contextmanager
    def _showing(self, values: Values) -> Iterator[Values]:
        """Puts `values` into the model for a while.

        It yields a list, which afterwards holds the model's values if a callback changed them.
        """
        variables, changed = self._learner.model_variables, Values()
        before = [variable.numpy() for variable in variables]
        _assign(variables, values)
        yield changed
        after = [variable.numpy() for variable in variables]
        if not all(map(np.array_equal, after, values)):
            changed += after
        _assign(variables, before)


def _assign(variables: Sequence[keras.Variable], values: Values) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _signature(values: Values) -> bytes:
    """Tells one epoch's weights from another's, much faster than a hash."""
    return np.array([value.sum(dtype=np.float64) for value in values]).tobytes()
