"""Noticing early that a run is going nowhere, and that its user wants it to stop."""

import contextlib
import math
import signal
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

from keras_deepconv._util.progress import log
from keras_deepconv.errors import TrainingError, warn

_STEPS_BEFORE_DIAGNOSIS = 200
_EXPLODED = 100  # Times the loss of guessing, or the first loss if that was higher.


class LossWatch:
    def __init__(self, chance_loss: float, learning_rate: float) -> None:
        self._chance, self._rate = chance_loss, learning_rate
        self._recent: deque[float] = deque(maxlen=_STEPS_BEFORE_DIAGNOSIS // 2)
        self._ceiling: float | None = None
        self._has_warned = False

    def see(self, loss: float, step: int, steps: int) -> None:
        """Takes the mean loss of the `steps` steps that end at `step`."""
        if self._ceiling is None:
            self._ceiling = _EXPLODED * max(loss, self._chance, 1.0)
        if not math.isfinite(loss) or loss > self._ceiling:
            raise self.diverged(f"The loss became {loss:.3g}", step)
        self._recent.extend([loss] * steps)
        is_due = step >= _STEPS_BEFORE_DIAGNOSIS and len(self._recent) == self._recent.maxlen
        mean = sum(self._recent) / len(self._recent)
        if is_due and not self._has_warned and mean > 0.99 * self._chance:
            self._has_warned = True
            warn(
                f"After {step} steps the loss ({mean:.3f}) is no better than guessing "
                f"({self._chance:.3f}). Unless it falls soon, try a lower learning_rate, "
                "initializer 'he', the 'modern' recipe, or `finetune`; and `check` the labels."
            )

    def diverged(self, symptom: str, step: int) -> TrainingError:
        return TrainingError(
            f"{symptom} at step {step}; the last good checkpoint is kept. Start a new run with a "
            f"learning_rate well below {self._rate:g}, or with warmup_epochs."
        )


@contextlib.contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM in a list, so that the loop can save before it obeys."""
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


def obey(received: list[int]) -> BaseException:
    """The exception that ends a program as the signal would have."""
    if signal.SIGINT in received:
        return KeyboardInterrupt()
    return SystemExit(128 + signal.SIGTERM)
