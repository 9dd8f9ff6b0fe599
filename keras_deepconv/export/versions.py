"""Numbered versions under one base folder, each of which appears whole or not at all."""

import errno
from collections.abc import Callable
from pathlib import Path

from keras_deepconv._util import files
from keras_deepconv.models.exports import newest_number


def publish(base: Path, fill: Callable[[Path], None]) -> Path:
    """Has `fill` write a draft that TF Serving ignores, and renames it to the next number."""
    with files.drafting(base) as draft:
        draft.mkdir()
        fill(draft)
        files.flush_to_disk(draft)
        number = newest_number(base) + 1
        while True:
            try:
                return draft.rename(base / str(number))
            except OSError as error:
                if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                    raise
                number += 1  # Another export has just taken the number.
