"""Refuses the Keras callbacks that a run cannot honour."""

from collections.abc import Collection
from typing import Any

import keras

from keras_deepconv import strategies
from keras_deepconv.errors import UsageError, some_of

_REPLACED_BY = {
    keras.callbacks.BackupAndRestore: "a run resumes from its own folder",
    keras.callbacks.SwapEMAWeights: "callbacks already see the average that `average_decay` keeps",
}
_RATE_SETTERS = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


def require_usable(callbacks: Any, strategy: Any) -> None:
    if not isinstance(callbacks, list | tuple):
        raise UsageError(
            f"`callbacks` must be a list of Keras callbacks; received {type(callbacks).__name__}."
        )
    for callback in callbacks:
        name = type(callback).__name__
        if not isinstance(callback, keras.callbacks.Callback):
            raise UsageError(
                f"`callbacks` must hold instances of keras.callbacks.Callback; received "
                f"{callback!r}. For a function, use keras.callbacks.LambdaCallback."
            )
        for kind, reason in _REPLACED_BY.items():
            if isinstance(callback, kind):
                raise UsageError(f"The callback {name} has no effect, since {reason}; drop it.")
        if strategies.is_multi_worker(strategy):
            raise UsageError(
                f"The callback {name} cannot run under the multi_worker strategy, because each "
                "worker's copy could decide differently. Drop it; `stop_after`, `schedule` and "
                "the run's TensorBoard logs work there."
            )


def rate_setter(callbacks: Collection[keras.callbacks.Callback]) -> str | None:
    """The name of a callback that takes the place of the recipe's schedule, if there is one."""
    return next((type(one).__name__ for one in callbacks if isinstance(one, _RATE_SETTERS)), None)


def require_monitored_logs(
    callbacks: Collection[keras.callbacks.Callback], log_names: Collection[str]
) -> None:
    """Keras would only warn in every epoch, and the callback would never act."""
    for callback in callbacks:
        if not type(callback).__module__.startswith("keras."):
            return  # It may add logs of its own, for the callbacks after it.
        if isinstance(callback, keras.callbacks.LambdaCallback):
            return
        is_checkpoint = isinstance(callback, keras.callbacks.ModelCheckpoint)
        monitor = getattr(callback, "monitor", None)
        if monitor in (None, *log_names) or (is_checkpoint and not callback.save_best_only):
            continue
        raise UsageError(
            f"The callback {type(callback).__name__} monitors {monitor!r}, which this run does "
            f"not log. It logs {some_of(list(log_names), 12)}."
        )
