"""What every evaluation counts and says, whatever the kind of model."""

import dataclasses
import time
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keras_deepconv._util import files
from keras_deepconv._util.digests import digest_of
from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.scan import content_of, report_unreadable
from keras_deepconv.data.source import Encoded, Example, Items, Source
from keras_deepconv.errors import DataError, ImageError, warn


@dataclass(frozen=True, kw_only=True)
class Report:
    """What every evaluation says.

    Attributes:
        images: The photos that were scored.
        skipped: The photos that could not be read; `unreadable` names them.
        left_out: The photos that had trained or chosen the model.
        published: The weights' published accuracy, given only for ImageNet's validation set.
    """

    protocol: str
    images: int
    skipped: int
    seconds: float
    split: str = "all"
    left_out: int = 0
    unreadable: list[dict[str, str]] = field(default_factory=list)
    published: list[dict[str, Any]] = field(default_factory=list)
    per_class: list[Any] = field(default_factory=list)

    def headline(self) -> dict[str, Any]:
        """The few figures that travel with a model."""
        keys = ("protocol", "images", "top1", "top1_interval", "map", "error")
        return {key: getattr(self, key) for key in keys if hasattr(self, key)}

    def write(self, folder: Path) -> None:
        files.write_text(folder / "evaluation.json", files.json_text(dataclasses.asdict(self)))


class Tally:
    """Leads photos to a model and its results back, and counts those that drop out.

    Args:
        seen: The digests of photos that trained the model or chose it.
    """

    def __init__(self, source: Source, seen: Set[str] = frozenset()) -> None:
        self._source, self._seen, self._start = source, seen, time.perf_counter()
        self._left_out = self._scored = 0
        self._unreadable: list[ImageError] = []

    def unseen(self, items: Items, total: int | None) -> Iterator[tuple[Example, Encoded, str]]:
        items = progress_bar(items, "Evaluating", total or None)
        for item in map_ahead(self._unless_seen, items) if self._seen else items:
            if item is None:
                self._left_out += 1
            else:
                yield item[0], item[1], item[0].name

    def readable(self, results: Iterable[tuple[Example, Any]]) -> Iterator[tuple[Example, Any]]:
        for example, result in results:
            if isinstance(result, ImageError):
                self._unreadable.append(ImageError(result.name, result.reason))
            else:
                self._scored += 1
                yield example, result

    def details(self) -> dict[str, Any]:
        """The counts of a `Report`, once every result is in. It refuses a job with none."""
        location, left_out = self._source.location, self._left_out
        if left_out and not self._scored:
            raise DataError(f"Every photo of {location} trained the model or chose it.")
        if left_out:
            warn(
                f"Left out {left_out} photos that trained the model or chose it "
                "(train, validation)."
            )
        report_unreadable(location, self._unreadable, self._scored)
        return {
            "images": self._scored,
            "skipped": len(self._unreadable),
            "unreadable": [{"file": e.name, "reason": e.reason} for e in self._unreadable],
            "left_out": left_out,
            "seconds": time.perf_counter() - self._start,
        }

    def _unless_seen(self, item: tuple[Example, Encoded]) -> tuple[Example, Encoded] | None:
        try:
            return None if digest_of(content_of(item[1], item[0].name)) in self._seen else item
        except ImageError:  # The model's own reading reports it.
            return item
