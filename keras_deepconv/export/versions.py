"""Numbered versions under one base folder, each of which appears whole or not at all."""

import errno
import itertools
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from keras_deepconv.errors import UsageError


def publish(base: Path, fill: Callable[[Path], None]) -> Path:
    """Has `fill` write a draft that TF Serving ignores, and renames it to the next number."""
    if (base / "saved_model.pb").exists():
        raise UsageError(f"`output_dir` {base} is one version; give the folder above it.")
    draft = base / f".draft-{uuid.uuid4().hex[:8]}"
    draft.mkdir(parents=True)
    try:
        fill(draft)
        _flush(draft)
        taken = [int(path.name) for path in base.iterdir() if path.name.isdecimal()]
        for number in itertools.count(max(taken, default=0) + 1):
            try:
                return draft.rename(base / str(number))
            except OSError as error:  # Another export may have taken the number meanwhile.
                if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                    raise
        raise AssertionError("unreachable")
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _flush(folder: Path) -> None:
    """Without this, a power cut could keep the rename and lose the content."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
