"""Writing files whole or not at all, and keeping users' text inert inside them."""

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

Location = str | os.PathLike[str]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden sibling to write, a file or a folder, and renames it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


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
