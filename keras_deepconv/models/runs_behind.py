"""Finds the run that made a model, and the runs that it started from."""

import os
from collections.abc import Iterator
from pathlib import Path

from keras_deepconv._util.files import is_remote
from keras_deepconv.errors import UsageError
from keras_deepconv.models.run_folder import MODEL, SETTINGS, RunFolder
from keras_deepconv.models.seen_photos import SeenPhotos
from keras_deepconv.weights.catalog import WEIGHTS_NAMES


def run_at(location: str) -> RunFolder | None:
    """The run whose folder, or whose `model.keras`, is at `location`."""
    parent, name = os.path.split(location)
    folder = RunFolder((parent or ".") if name == MODEL else location)
    return folder if folder.has(SETTINGS) else None


def photos_seen_by(run: RunFolder) -> SeenPhotos:
    """For a model that does not carry them: the photos of `run` and of the runs before it."""
    digests: set[str] = set()
    visited, waiting = set(), [run]
    while waiting:
        run = waiting.pop()
        key = run.location if is_remote(run.location) else os.path.realpath(run.location)
        if key not in visited:
            visited.add(key)
            digests |= run.seen_digests()
            waiting.extend(_earlier_runs(run))
    return SeenPhotos.of_digests(digests)


def _earlier_runs(run: RunFolder) -> Iterator[RunFolder]:
    try:
        settings = run.read_json(SETTINGS).get("settings", {})
    except UsageError:  # The model itself is whole, whatever has happened to the files beside it.
        return
    starts = [settings.get("weights"), settings.get("init_from")]
    for model_and_weights in settings.get("models", ()):  # An SVM may have several.
        starts += model_and_weights
    for start in starts:
        if not isinstance(start, str) or start in WEIGHTS_NAMES:
            continue
        places = [start]
        if not is_remote(start) and not is_remote(run.location):
            # A relative path began in the run's working directory, which is usually above the run.
            places += [str(parent / start) for parent in Path(run.location).resolve().parents]
        yield from filter(None, map(run_at, places))
