"""The folder that a training run writes, on a disk or in a bucket (`gs://`)."""

import contextlib
import csv
import io
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_deepconv._util import files
from keras_deepconv._util.format_versions import require_known_version
from keras_deepconv._util.locking import locked
from keras_deepconv.data.source import TEST, Example
from keras_deepconv.errors import UsageError, first_line

FORMAT_VERSION = 1
MODEL, SETTINGS, METRICS = "model.keras", "settings.json", "metrics.json"
CHECKPOINTS = "checkpoints"
_PHOTOS = "photos.csv"
_PHOTO_COLUMNS = ("file", "label", "split", "sha256", "width", "height")


class RunFolder:
    """Reads and writes a run's files by name."""

    def __init__(self, location: files.Location) -> None:
        self.is_remote = isinstance(location, str) and files.is_remote(location)
        if self.is_remote:
            self.location = str(location).rstrip("/")
        else:
            self.location = str(files.local_path(location, "output_dir"))

    def path(self, name: str) -> str:
        return f"{self.location}/{name}"

    def has(self, name: str) -> bool:
        return tf.io.gfile.exists(self.path(name))

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            content = json.loads(self._read(name))
        except ValueError as error:
            raise UsageError(f"{self.path(name)} is damaged ({first_line(error)}).") from error
        version = content.get("format_version") if isinstance(content, dict) else None
        require_known_version(version, FORMAT_VERSION, self.path(name))
        return content

    def read_settings(self) -> dict[str, Any] | None:
        """The content of `settings.json`, or None if the folder holds no run."""
        return self.read_json(SETTINGS) if self.has(SETTINGS) else None

    def is_finished(self) -> bool:
        return self.has(METRICS) and bool(self.read_json(METRICS).get("finished"))

    def has_checkpoint(self) -> bool:
        return self.has(f"{CHECKPOINTS}/checkpoint")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other jobs out. A bucket has no locks."""
        if self.is_remote:
            yield
            return
        with locked(Path(self.location)):
            for draft in Path(self.location).glob(f"{files.DRAFT_PREFIX}*"):
                if draft.is_file():  # A job was killed while it was writing this.
                    draft.unlink()
            yield

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.write_text(name, files.json_text({"format_version": FORMAT_VERSION} | content))

    def write_text(self, name: str, text: str) -> None:
        with self.writing(name) as draft:
            draft.write_bytes(files.encode(text))

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yields a local path to write. The file appears under `name` whole, or not at all."""
        if not self.is_remote:
            with files.replacing(Path(self.path(name))) as draft:
                yield draft
                if name == MODEL:
                    files.flush_to_disk(draft)
            return
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch, name)
            tf.io.gfile.makedirs(self.location)
            draft_there = self.path(f"{files.DRAFT_PREFIX}{name}")
            tf.io.gfile.copy(f"{scratch}/{name}", draft_there, overwrite=True)
            tf.io.gfile.rename(draft_there, self.path(name), overwrite=True)

    @contextlib.contextmanager
    def filling(self) -> Iterator[Path]:
        """Yields an empty local folder, and then takes in each file that was written there."""
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
            for path in Path(scratch).glob("[!.]*"):
                with self.writing(path.name) as draft:
                    draft.write_bytes(path.read_bytes())

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Yields a local path that holds the file."""
        if not self.is_remote:
            yield Path(self.path(name))
            return
        with tempfile.TemporaryDirectory() as scratch:
            tf.io.gfile.copy(self.path(name), f"{scratch}/{name}")
            yield Path(scratch, name)

    def require_unused(self) -> None:
        """Refuses a place that holds something other than a run."""
        if not tf.io.gfile.exists(self.location):
            return
        is_folder = tf.io.gfile.isdir(self.location)
        if not is_folder or any(
            not name.startswith(".") for name in tf.io.gfile.listdir(self.location)
        ):
            raise UsageError(
                f"`output_dir` {self.location} is not empty and holds no run; choose a new folder."
            )

    def write_photos(self, examples: Sequence[Example]) -> None:
        rows = [(e.name, e.label, e.split, e.digest, e.width, e.height) for e in examples]
        splits = [(example.name, example.split) for example in examples]
        self.write_text("split.csv", files.csv_text(("file", "split"), splits))
        self.write_text(_PHOTOS, files.csv_text(_PHOTO_COLUMNS, rows))

    def read_photos(self) -> list[Example]:
        if not self.has(_PHOTOS):
            return []
        _, *rows = csv.reader(io.StringIO(self._read(_PHOTOS), newline=""))
        return [
            Example(files.csv_cell(name), files.csv_cell(label), split, digest, int(w), int(h))
            for name, label, split, digest, w, h in rows
        ]

    def seen_digests(self) -> set[str]:
        """The photos that trained the model or chose it."""
        return {example.digest for example in self.read_photos() if example.split != TEST}

    def _read(self, name: str) -> str:
        with self.reading(name) as path:
            return path.read_bytes().decode("utf-8", "surrogateescape")
