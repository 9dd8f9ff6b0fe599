"""Prints a result as a readable table, as JSON or as CSV."""

import dataclasses
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keras_deepconv._util import files


@dataclass(frozen=True)
class Result:
    """What a command prints.

    Attributes:
        value: What `--format=json` prints: a dataclass, or lists and dictionaries.
        header: The column names of the table, which is also what `--format=csv` prints.
        rows: The rows of that table.
        notes: Lines to print under the readable table.
        problems: Lines for standard error. If there are any, the exit status is 1.
        most_rows: A table with more rows than this is printed only as JSON or CSV.
    """

    value: Any
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    notes: Sequence[str] = ()
    problems: Sequence[str] = ()
    most_rows: int | None = None


def show(result: Result, form: str) -> None:
    """Writes `result` to standard output. `form` is "table", "json" or "csv"."""
    if hasattr(sys.stdout, "reconfigure"):
        # A file name may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    if form == "json":
        value = result.value
        is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
        sys.stdout.write(files.json_text(dataclasses.asdict(value) if is_record else value))
    elif form == "csv":
        sys.stdout.write(files.csv_text(result.header, result.rows).replace("\r\n", "\n"))
    else:
        for line in _readable_lines(result):
            print(line)
    sys.stdout.flush()


def _readable_lines(result: Result) -> list[str]:
    notes = [files.printable(note) for note in result.notes]
    if not result.rows:
        return notes
    if result.most_rows is not None and len(result.rows) > result.most_rows:
        return [*notes, f"Add --format=csv to see the table's {len(result.rows)} rows."]
    table = _table(result.header, result.rows)
    return [*table, "", *notes] if notes else table


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    from tabulate import tabulate

    sides = [
        "right" if any(_is_number(cell) for cell in column) else "left"
        for column in zip(*rows, strict=True)
    ]
    cells = [[_cell_text(cell) for cell in row] for row in rows]
    return tabulate(cells, header, disable_numparse=True, colalign=sides).splitlines()


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _cell_text(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return f"{cell:.4f}"
    return files.printable(str(cell))
