"""A folder of features that grows a row at a time, and survives a crash at any moment.

Rows are appended to `.partial` files. `features.json` records how much of them is good, and they
take their final names when every photo is done.
"""

import contextlib
import json
import math
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from keras_deepconv._util import files
from keras_deepconv.data.source import Example
from keras_deepconv.errors import ImageError, UsageError
from keras_deepconv.models.run_folder import RunFolder

_STATE = "features.json"
_SECONDS_BETWEEN_RECORDS = 2.0


class FeatureStore:
    def __init__(self, folder: Path, settings: dict[str, Any], shapes: Mapping[str, tuple]) -> None:
        self.folder, self.file_list = folder, folder / "files.csv"
        self._shapes, self._records = shapes, RunFolder(folder)
        settings = json.loads(json.dumps(settings))
        if self._records.has(_STATE):
            self._state = self._records.read_json(_STATE)
            if changed := [
                k for k, v in settings.items() if self._state["settings"].get(k, v) != v
            ]:
                raise UsageError(
                    f"{folder} holds features of other {' and '.join(changed)}; "
                    "choose a new `output_dir`."
                )
        else:
            self._records.require_unused()
            self._state = {"settings": settings, "finished": False, "rows": 0, "unreadable": []}
            self._state["list_bytes"] = 0
            self._records.write_json(_STATE, self._state)

    @property
    def is_finished(self) -> bool:
        return self._state["finished"] and not any(self.folder.glob("*.partial"))

    @property
    def rows(self) -> int:
        return self._state["rows"]

    @property
    def unreadable(self) -> list[ImageError]:
        return [ImageError(entry["file"], entry["reason"]) for entry in self._state["unreadable"]]

    @property
    def photos_done(self) -> int:
        return self.rows + len(self._state["unreadable"])

    def array_path(self, name: str) -> Path:
        return self.folder / f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)}.npy"

    @contextlib.contextmanager
    def appending(self) -> Iterator[Callable[[Example, Any], None]]:
        """Yields a function that takes a photo with its arrays, or with its `ImageError`."""
        if self._state["finished"]:  # Only the renaming was cut short.
            yield lambda example, result: None
            return
        with contextlib.ExitStack() as stack:
            listing = stack.enter_context(_open_at(self.file_list, self._state["list_bytes"]))
            if not listing.tell():
                listing.write(files.encode(files.csv_text(("file", "label"), ())))
            arrays = {name: stack.enter_context(self._open_array(name)) for name in self._shapes}
            recorded = time.monotonic()

            def record() -> None:
                for file in (listing, *arrays.values()):
                    file.flush()
                    os.fsync(file.fileno())
                self._state["list_bytes"] = listing.tell()
                self._records.write_json(_STATE, self._state)

            def append(example: Example, result: Any) -> None:
                nonlocal recorded
                if isinstance(result, ImageError):
                    self._state["unreadable"].append({"file": result.name, "reason": result.reason})
                else:
                    for name, file in arrays.items():
                        file.write(result[name].astype("<f4").tobytes())
                    listing.write(
                        files.encode(files.csv_text(None, [(example.name, example.label)]))
                    )
                    self._state["rows"] += 1
                if time.monotonic() - recorded > _SECONDS_BETWEEN_RECORDS:
                    record()
                    recorded = time.monotonic()

            yield append
            for name, file in arrays.items():
                self._write_header(file, name)
            self._state["finished"] = True
            record()

    def finish(self) -> None:
        for partial in self.folder.glob("*.partial"):
            partial.replace(partial.with_suffix(""))

    def _open_array(self, name: str) -> IO[bytes]:
        file = _open_at(self.array_path(name), None)
        self._write_header(file, name)
        _cut(file, file.tell() + 4 * math.prod(self._shapes[name]) * self.rows)
        return file

    def _write_header(self, file: IO[bytes], name: str) -> None:
        # NumPy pads the header so that the row count can grow in place.
        file.seek(0)
        header = {"descr": "<f4", "fortran_order": False, "shape": (self.rows, *self._shapes[name])}
        np.lib.format.write_array_header_1_0(file, header)


def _open_at(final: Path, length: int | None) -> IO[bytes]:
    partial = final.with_name(f"{final.name}.partial")
    partial.touch()
    file = partial.open("r+b")
    if length is not None:
        _cut(file, length)
    return file


def _cut(file: IO[bytes], length: int) -> None:
    if file.seek(0, os.SEEK_END) < length:
        raise UsageError(f"{file.name} has lost rows; delete its folder and start again.")
    file.truncate(length)
    file.seek(length)
