"""Photos that were readable when a run began, and are not any more."""

import threading
from collections import Counter
from collections.abc import Sequence

from keras_deepconv.data.source import Example, Source
from keras_deepconv.errors import ImageError, TrainingError, warn

# A long run outlives the odd lost file. Past this share, its model would no longer be the one
# that was asked for.
_MOST_LOST_SHARE = 0.1


class LostPhotos:
    """Skips and counts such photos, until a class has lost too many. Threads may share it."""

    def __init__(self, source: Source, examples: Sequence[Example]) -> None:
        self._source = source
        self._totals = Counter(group for example in examples for group in self._groups_of(example))
        self._losses: Counter[tuple[str, str]] = Counter()
        self._errors: dict[str, ImageError] = {}
        self._failure: str | None = None
        self._lock = threading.Lock()

    @property
    def errors(self) -> list[ImageError]:
        with self._lock:
            return list(self._errors.values())

    def add(self, example: Example, error: ImageError) -> None:
        """Records one photo, and raises `TrainingError` if that makes too many."""
        with self._lock:
            if example.name not in self._errors and self._failure is None:
                self._errors[example.name] = ImageError(error.name, error.reason)
                self._count(example, error)
        self.require_few()

    def require_few(self) -> None:
        if self._failure is not None:
            raise TrainingError(self._failure)

    def _count(self, example: Example, error: ImageError) -> None:
        for group in self._groups_of(example):
            self._losses[group] += 1
            if self._losses[group] > _MOST_LOST_SHARE * self._totals[group]:
                split, name = group
                self._failure = (
                    f"Too many {split} photos of class {name!r} can no longer be read ({error}). "
                    f"Restore them in {self._source.location}, and repeat the command to resume."
                )
                return
        warn(f"Skipping a photo that was readable when the run began: {error}.")

    def _groups_of(self, example: Example) -> list[tuple[str, str]]:
        names = list(self._source.labels_of(example)) or ["no label"]
        return [(str(example.split), name) for name in names]
