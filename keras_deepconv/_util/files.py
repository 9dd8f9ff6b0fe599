"""Opening the paths that users give, and writing files whole or not at all."""

import contextlib
import csv
import io
import itertools
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from keras_deepconv.errors import UsageError

Location = str | os.PathLike[str]

DRAFT_PREFIX = ".draft-"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def is_remote(location: Location) -> bool:
    """Whether `location` is an address such as `gs://bucket/run`."""
    return "://" in os.fspath(location)


def local_path(location: Any, argument: str) -> Path:
    """The path that a user gave as `argument`, with `~` expanded.

    Raises:
        UsageError: If it is not a path, is empty, or is an address such as `gs://bucket`.
    """
    if not isinstance(location, str | os.PathLike) or not os.fspath(location):
        raise UsageError(f"`{argument}` must be a path; received {location!r}.")
    if is_remote(location):
        raise UsageError(
            f"`{argument}` must be a path on this machine; received {os.fspath(location)!r}. "
            "Only a run folder can be in a bucket."
        )
    return Path(os.path.expanduser(location))  # noqa: PTH111 (Path raises on a file named "~x".)


@contextlib.contextmanager
def drafting(folder: Path, suffix: str = "") -> Iterator[Path]:
    """Yields a hidden, unused name in `folder`. Whatever still has that name later is deleted."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{DRAFT_PREFIX}{uuid.uuid4().hex[:8]}{suffix}"
    try:
        yield draft
    except OSError as error:
        # A full disk is reported without a file name, or with the draft's.
        if error.errno and (error.filename is None or DRAFT_PREFIX in str(error.filename)):
            error.filename = str(folder)
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, as a file or a folder, and renames it to `path` on success."""
    with drafting(path.parent, path.suffix) as draft:
        yield draft
        draft.replace(path)


def flush_to_disk(path: Path) -> None:
    """Call this before renaming a model, or a power cut could keep its name and not its content."""
    for one in (path, *path.rglob("*")):
        if one.is_file():
            with one.open("rb+") as file:
                os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(encode(text))


def encode(text: str) -> bytes:
    """UTF-8, with the bytes of a file name that was never UTF-8 left as they were."""
    return text.encode("utf-8", "surrogateescape")


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"


def csv_text(header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> str:
    """CSV in which an apostrophe stops a spreadsheet from running a name as a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    table = itertools.chain([header] if header else [], rows)
    writer.writerows([_inert(cell) for cell in row] for row in table)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def csv_cell(cell: str) -> str:
    """Undoes the apostrophe of `csv_text`."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell


def keras_home() -> Path:
    """Where Keras keeps what it downloads."""
    return Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser()
