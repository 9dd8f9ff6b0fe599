"""Chooses the photos to score, and counts those that drop out on the way."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from keras_deepconv._util.digests import digest_of
from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.scan import content_of, report_unreadable
from keras_deepconv.data.source import SPLITS, TEST, VALIDATION, Encoded, Example, Items, Source
from keras_deepconv.errors import DataError, ImageError, require_choice, warn
from keras_deepconv.models.seen_photos import PROVENANCE_KEY, SeenPhotos

ALL = "all"
NO_PHOTOS = SeenPhotos()


def choose_split(source: Source, split: str | None) -> str:
    """By default the data's own test split, or else its validation split, or else all of it."""
    given = source.given_splits()
    if split is None:
        return next((name for name in (TEST, VALIDATION) if name in given), ALL)
    require_choice("split", split, (*SPLITS, ALL))
    if split != ALL and split not in given:
        raise DataError(f"{source.location} has no {split} split of its own; drop `split`.")
    return split


def photos_of(source: Source, split: str) -> tuple[Items, int | None]:
    """The photos of a split, and their number where it is known without reading them."""
    if split == ALL:
        return source.items(), len(source)
    return source.items(split), None


def photos_seen_by(provenances: Sequence[Mapping[str, Any]]) -> tuple[SeenPhotos, bool]:
    """The photos that trained or chose any of the models, and whether every model records them."""
    seen = NO_PHOTOS
    for provenance in provenances:
        seen |= SeenPhotos.stored_in(provenance)
    return seen, all(PROVENANCE_KEY in provenance for provenance in provenances)


def digest_of_item(item: tuple[Example, Encoded]) -> str | None:
    """The digest of a photo's file, or None if the file cannot be opened."""
    example, encoded = item
    try:
        return digest_of(content_of(encoded, example.name))
    except ImageError:
        return None


class Tally:
    """Passes photos to a model and its results back, and counts the photos that drop out.

    Args:
        source: The data that the photos come from.
        models: The name of each model.
        seen: The photos to leave out, because they trained or chose a model.
    """

    def __init__(self, source: Source, models: Sequence[str], seen: SeenPhotos) -> None:
        self._source = source
        self._models = list(models)
        self._seen = seen
        self._start = time.perf_counter()
        self._left_out = 0
        self._scored = 0
        self._unreadable: list[ImageError] = []
        if len(models) > 1:
            log.info("Scoring an ensemble of %d models: %s.", len(models), ", ".join(models))

    def unseen(self, items: Items, total: int | None) -> Iterator[tuple[Example, Encoded, str]]:
        """Yields the photos that are new to the models, as `(tag, photo, name)`."""
        items = progress_bar(items, "Evaluating", total or None)
        checked = map_ahead(self._unless_seen, items) if self._seen else items
        for item in checked:
            if item is None:
                self._left_out += 1
            else:
                example, encoded = item
                yield example, encoded, example.name

    def readable(self, results: Iterable[tuple[Example, Any]]) -> Iterator[tuple[Example, Any]]:
        """Yields the results that are not errors."""
        for example, result in results:
            if isinstance(result, ImageError):
                # A copy, because the error's traceback would keep the photo in memory.
                self._unreadable.append(ImageError(result.name, result.reason))
            else:
                self._scored += 1
                yield example, result

    def details(self) -> dict[str, Any]:
        """The counts for a `Report`. Call it once every result is in.

        Raises:
            DataError: If no photo was scored.
        """
        location = self._source.location
        if self._left_out and not self._scored:
            raise DataError(
                f"Every photo of {location} trained the model or chose it. Give other photos."
            )
        if self._left_out:
            warn(
                f"Left out {self._left_out} photos that trained the model or chose it "
                "(train, validation)."
            )
        report_unreadable(location, self._unreadable, self._scored)
        return {
            "models": self._models,
            "images": self._scored,
            "skipped": len(self._unreadable),
            "unreadable": [{"file": e.name, "reason": e.reason} for e in self._unreadable],
            "left_out": self._left_out,
            "seconds": time.perf_counter() - self._start,
        }

    def _unless_seen(self, item: tuple[Example, Encoded]) -> tuple[Example, Encoded] | None:
        digest = digest_of_item(item)
        # A file that cannot be opened goes on to the model, which reports it.
        return None if digest is not None and digest in self._seen else item
