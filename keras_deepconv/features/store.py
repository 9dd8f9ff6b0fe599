"""A folder of features that grows a row at a time, and survives a crash at any moment.

Rows are appended to `.partial` files. `features.json` records how much of them is good, and they
take their final names when every photo is done. Format 2 adds digests of the model, the photos
and the labels. A folder of format 1 has none, so its rows are verified before they are used.
"""

import contextlib
import csv
import io
import json
import math
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from keras_deepconv._util import files
from keras_deepconv._util.format_versions import require_known_version
from keras_deepconv._util.locking import locked
from keras_deepconv.data.source import Example
from keras_deepconv.errors import ImageError, UsageError, first_line

FORMAT_VERSION = 2
_STATE = "features.json"
_COLUMNS = ("file", "label")
_FLOAT32 = np.dtype("<f4")
_SECONDS_BETWEEN_RECORDS = 2.0
_DIFFERENCES = {"model": "another model", "photos": "other photos", "labels": "other labels"}

Shapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Job:
    """What decides the rows: the settings, and digests of the "model", "photos" and "labels"."""

    settings: dict[str, Any]
    digests: dict[str, str]


@contextlib.contextmanager
def open_store(folder: Path, shapes: Shapes) -> Iterator["FeatureStore"]:
    """Locks `folder` and reads its state. It refuses a folder that holds something else."""
    if folder.exists() and not (folder / _STATE).is_file() and not _is_empty_folder(folder):
        raise UsageError(
            f"`output_dir` {folder} is not empty and holds no features; choose a new folder."
        )
    with locked(folder):
        yield FeatureStore(folder, shapes)


class FeatureStore:
    """The files in a features folder.

    Attributes:
        file_list: The final path of the CSV that names each row's photo.
        arrays: The final path of each array, by the keys of `shapes`.
    """

    def __init__(self, folder: Path, shapes: Shapes) -> None:
        self.folder = folder
        self.file_list = folder / "files.csv"
        self.arrays = _array_paths(folder, shapes)
        self._shapes = shapes
        self._state = _read_state(folder / _STATE)

    @property
    def rows(self) -> int:
        return self._state["rows"]

    @property
    def unreadable(self) -> list[ImageError]:
        return [ImageError(entry["file"], entry["reason"]) for entry in self._state["unreadable"]]

    @property
    def photos_done(self) -> int:
        return self.rows + len(self._state["unreadable"])

    @property
    def has_every_photo(self) -> bool:
        return self._state["finished"]

    @property
    def needs_verifying(self) -> bool:
        """Whether the folder has rows, but no digests that say what they came from."""
        return self.rows > 0 and "digests" not in self._state

    def require_job(self, job: Job) -> None:
        """Refuses a folder whose rows come from another job, or have been damaged."""
        if not self.rows:
            return
        stored = self._state["settings"]
        if isinstance(stored["layers"], str):  # Format 1 kept one layer's name as it was given.
            stored["layers"] = [stored["layers"]]
        if changed := [key for key, value in job.settings.items() if stored[key] != value]:
            raise self.refusal(f"other {' and '.join(changed)}")
        for key, digest in self._state.get("digests", {}).items():
            if job.digests[key] != digest:
                raise self.refusal(_DIFFERENCES[key])
        self._require_length(self.file_list, self._state["list_bytes"])
        for name, path in self.arrays.items():
            self._require_length(path, self._array_bytes(name))

    def refusal(self, difference: str) -> UsageError:
        return UsageError(
            f"{self.folder} holds features of {difference}; choose a new `output_dir`, or delete "
            "that folder."
        )

    def begin(self, job: Job, model_names: Sequence[str]) -> None:
        """Records the job, unless the folder's rows are known to come from it already."""
        if self.rows and not self.needs_verifying:
            return
        if not self.rows:
            self._state = _empty_state()
        self._state |= {"settings": job.settings, "digests": job.digests, "models": model_names}
        self._write_state()

    def stored_photos(self) -> list[tuple[str, str]]:
        """The name and label of each row."""
        content = _current(self.file_list).read_bytes()[: self._state["list_bytes"]]
        text = content.decode("utf-8", "surrogateescape")
        _, *rows = csv.reader(io.StringIO(text, newline=""))
        return [(files.csv_cell(name), files.csv_cell(label)) for name, label in rows]

    def rewrite_photos(self, photos: Sequence[tuple[str, str]]) -> None:
        """Replaces the name and label of each row."""
        path = _current(self.file_list)
        files.write_text(path, files.csv_text(_COLUMNS, photos))
        self._state["list_bytes"] = path.stat().st_size

    def stored_array(self, name: str) -> np.ndarray:
        """The rows that are done, mapped into memory."""
        shape = (self.rows, *self._shapes[name])
        return np.memmap(_current(self.arrays[name]), _FLOAT32, "r", len(self._header(name)), shape)

    def append_all(
        self, results: Iterable[tuple[Example, Mapping[str, np.ndarray] | ImageError]]
    ) -> None:
        """Adds the remaining photos, and records the progress every few seconds."""
        with contextlib.ExitStack() as stack:
            listing = stack.enter_context(_open_partial(self.file_list, self._state["list_bytes"]))
            if not self._state["list_bytes"]:
                listing.write(files.encode(files.csv_text(_COLUMNS, ())))
            arrays = {
                name: stack.enter_context(_open_partial(path, self._array_bytes(name)))
                for name, path in self.arrays.items()
            }
            recorded = time.monotonic()
            for example, result in results:
                if isinstance(result, ImageError):
                    self._state["unreadable"].append({"file": result.name, "reason": result.reason})
                else:
                    for name, file in arrays.items():
                        file.write(result[name].astype(_FLOAT32).tobytes())
                    row = (example.name, example.label)
                    listing.write(files.encode(files.csv_text(None, [row])))
                    self._state["rows"] += 1
                if time.monotonic() - recorded > _SECONDS_BETWEEN_RECORDS:
                    self._record(listing, arrays.values())
                    recorded = time.monotonic()

            for name, file in arrays.items():
                file.seek(0)
                file.write(self._header(name))
            self._state["finished"] = True
            self._record(listing, arrays.values())

    def finish(self) -> None:
        """Gives the files their final names."""
        for path in (*self.arrays.values(), self.file_list):
            if _partial(path).exists():
                _partial(path).replace(path)

    def _record(self, listing: IO[bytes], arrays: Iterable[IO[bytes]]) -> None:
        for file in (listing, *arrays):
            file.flush()
            os.fsync(file.fileno())
        self._state["list_bytes"] = listing.tell()
        self._write_state()

    def _write_state(self) -> None:
        self._state["format_version"] = FORMAT_VERSION
        files.write_text(self.folder / _STATE, files.json_text(self._state))

    def _header(self, name: str) -> bytes:
        """NumPy pads a header, so its length does not depend on the number of rows."""
        shape = (self.rows, *self._shapes[name])
        fields = {"descr": _FLOAT32.str, "fortran_order": False, "shape": shape}
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, fields)
        return header.getvalue()

    def _array_bytes(self, name: str) -> int:
        row_bytes = _FLOAT32.itemsize * math.prod(self._shapes[name])
        return len(self._header(name)) + row_bytes * self.rows

    def _require_length(self, path: Path, length: int) -> None:
        current = _current(path)
        found = current.stat().st_size if current.exists() else 0
        # After a crash, an unfinished file may be longer than the part that was recorded.
        if found < length or (self.has_every_photo and found != length):
            raise UsageError(
                f"{current} is missing, was changed, or comes from another model. Choose a new "
                "`output_dir`, or delete that folder."
            )


def _is_empty_folder(folder: Path) -> bool:
    return folder.is_dir() and all(entry.name.startswith(".") for entry in folder.iterdir())


def _empty_state() -> dict[str, Any]:
    state = {"format_version": FORMAT_VERSION, "finished": False, "rows": 0, "list_bytes": 0}
    return state | {"unreadable": []}


def _read_state(path: Path) -> dict[str, Any]:
    if not path.exists():
        return _empty_state()
    try:
        state = json.loads(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"{path} is damaged ({first_line(error)}).") from error
    version = state.get("format_version") if isinstance(state, dict) else None
    require_known_version(version, FORMAT_VERSION, str(path))
    return state


def _array_paths(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    paths = {}
    taken = set()
    for name in names:
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        while stem.lower() in taken:  # Two layers' names may differ only in what was replaced.
            stem += "_"
        taken.add(stem.lower())
        paths[name] = folder / f"{stem}.npy"
    return paths


def _partial(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def _current(path: Path) -> Path:
    return _partial(path) if _partial(path).exists() else path


def _open_partial(path: Path, length: int) -> IO[bytes]:
    """Opens the `.partial` file for appending after its first `length` bytes."""
    _partial(path).touch()
    file = _partial(path).open("r+b")
    file.truncate(length)
    file.seek(length)
    return file
