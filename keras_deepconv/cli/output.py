"""Results as a readable table, JSON or CSV."""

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
        value: For `--format=json`.
        header, rows: The table, which is also the CSV.
        notes: Lines under the table.
        problems: Lines for standard error, which also make the exit status 1.
        most_rows: A longer table is left to JSON and CSV.
    """

    value: Any
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    notes: Sequence[str] = ()
    problems: Sequence[str] = ()
    most_rows: int | None = None


def show(result: Result, form: str) -> None:
    if form == "json":
        value = result.value
        is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
        sys.stdout.write(files.json_text(dataclasses.asdict(value) if is_record else value))
    elif form == "csv":
        sys.stdout.write(files.csv_text(result.header, result.rows).replace("\r\n", "\n"))
    else:
        fits = 0 < len(result.rows) <= (result.most_rows or len(result.rows))
        lines = _table(result.header, result.rows) if fits else []
        gap = [""] if lines and result.notes else []
        for line in (*lines, *gap, *map(files.printable, result.notes)):
            print(line)


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    from tabulate import tabulate

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return f"{cell:.4f}"
        return "" if cell is None else files.printable(str(cell))

    sides = ["right" if isinstance(cell, int | float) else "left" for cell in rows[0]]
    cells = [[text(cell) for cell in row] for row in rows]
    return tabulate(cells, header, disable_numparse=True, colalign=sides).splitlines()
