"""Keeps two jobs from writing into one folder at the same time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from keras_deepconv.errors import UsageError

LOCK_NAME = ".lock"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates `folder` and holds its lock. The system releases it if the process is killed.

    Raises:
        UsageError: If another process or thread holds the lock.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / LOCK_NAME, timeout=0).acquire()
    except filelock.Timeout as error:
        raise UsageError(
            f"Another job is writing to {folder}. Wait for it to end, or choose a new `output_dir`."
        ) from error
    with held:
        yield
