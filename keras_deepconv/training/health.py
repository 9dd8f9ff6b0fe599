"""Noticing early that a run is going nowhere, and that its user wants it to stop."""

import contextlib
import math
import signal
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from keras_deepconv._util.progress import log
from keras_deepconv.errors import TrainingError, warn

_STEPS_TO_START = 200  # A plain network can take this long to get better than guessing.
_EXPLODED = 100  # Times the loss of guessing, or the first loss if that was higher.
_ADVICE = "a lower learning_rate, initializer 'he', the 'modern' recipe, or `finetune`"


class LossWatch:
    """Stops a run whose loss explodes, and tells its user of one that learns nothing."""

    def __init__(self, chance_loss: float, learning_rate: float) -> None:
        self._chance, self._rate = chance_loss, learning_rate
        self._recent: deque[float] = deque(maxlen=_STEPS_TO_START // 2)
        self._ceiling: float | None = None
        self._has_warned = False

    def see(self, loss: float, step: int, steps: int) -> None:
        """Takes the mean loss of the `steps` steps that end at `step`."""
        if self._ceiling is None:
            self._ceiling = _EXPLODED * max(loss, self._chance, 1.0)
        if not math.isfinite(loss) or loss > self._ceiling:
            raise divergence(f"The loss became {loss:.3g}", step, self._rate)
        self._recent.extend([loss] * steps)
        is_due = step >= _STEPS_TO_START and len(self._recent) == self._recent.maxlen
        mean = sum(self._recent) / len(self._recent)
        if is_due and not self._has_warned and self._is_guessing(mean):
            self._has_warned = True
            warn(
                f"After {step} steps the loss ({mean:.3f}) is no better than guessing "
                f"({self._chance:.3f}). Unless it falls soon, try {_ADVICE}; and `check` the "
                "labels."
            )

    def is_still_starting(self, epochs: Sequence[Mapping[str, float]]) -> bool:
        """Whether the network has learned nothing yet, and has had too few steps to be judged.

        On a small data set an epoch can be a single step, so the number of epochs says little.
        """
        return self._learned_nothing(epochs) and epochs[-1]["step"] < _STEPS_TO_START

    def verdict(self, epochs: Sequence[Mapping[str, float]]) -> str | None:
        """For a finished run that never got better than guessing, the message that says so."""
        if not self._learned_nothing(epochs):
            return None
        last = epochs[-1]
        advice = f"Try {_ADVICE}; and `check` the labels."
        if last["step"] < _STEPS_TO_START:
            advice = f"That is few steps: try more epochs or a smaller batch_size; or {_ADVICE}."
        return (
            f"The run ended no better than guessing: after {last['step']} steps its loss is "
            f"{last['loss']:.3f}, and that of guessing is {self._chance:.3f}. {advice}"
        )

    def _learned_nothing(self, epochs: Sequence[Mapping[str, float]]) -> bool:
        # Epoch 0 has no training loss. It is a last layer that has already been fitted.
        if any("loss" not in row for row in epochs):
            return False
        # An epoch's training loss is its mean, so validation can be the first to show progress.
        lowest = min(min(row["loss"], row.get("validation_loss", math.inf)) for row in epochs)
        return self._is_guessing(lowest)

    def _is_guessing(self, loss: float) -> bool:
        return loss > 0.99 * self._chance


def divergence(symptom: str, step: int, learning_rate: float) -> TrainingError:
    return TrainingError(
        f"{symptom} at step {step}; the last good checkpoint is kept. Start a new run with a "
        f"learning_rate well below {learning_rate:g}, or with warmup_epochs."
    )


@contextlib.contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM in a list, so that the loop can save before it stops."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def handle(number: int, _: Any) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        log.warning("Saving before stopping. Ctrl-C stops at once.")

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def exit_for(received: list[int]) -> BaseException:
    """The exception that ends a program as the signal would have."""
    if signal.SIGINT in received:
        return KeyboardInterrupt()
    return SystemExit(128 + signal.SIGTERM)
