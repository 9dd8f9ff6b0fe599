"""Reads a table as people and spreadsheets save it, finding its columns by name."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import ftfy

from keras_deepconv._util.files import csv_cell
from keras_deepconv.errors import DataError
from keras_deepconv.images.listing import has_photo_suffix

MAX_BYTES = 2**30  # ImageNet's list takes 60 MB.
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 50

Row = tuple[int, dict[str, str]]  # A line number, and that line's cells by column.


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[Row]:
    """Yields the rows under the header, without empty rows and repeated headers.

    Args:
        columns: Each column, with the headings that mean it, the best first.
        required: The columns that must be there. The first holds photos' names. A table with no
            header must have exactly these, in this order.
    """
    text = read_text(path)
    for delimiter in _DELIMITERS:
        rows = _rows(path, text, delimiter)
        for _, header in itertools.islice(rows, _MOST_TITLE_ROWS):
            positions = _positions(path, header, columns)
            if all(column in positions for column in required):
                return _cells(path, rows, header, positions)
    for delimiter in _DELIMITERS:
        _, first = next(_rows(path, text, delimiter), (0, []))
        if len(first) == len(required) and has_photo_suffix(first[0]):
            positions = {column: index for index, column in enumerate(required)}
            return _cells(path, _rows(path, text, delimiter), required, positions)
    raise DataError(f"{path} needs a header row with the columns {','.join(required)}.")


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is past the limit of {MAX_BYTES // 2**30} GB for a table.")
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DataError(f"{path} is a workbook or an archive; save the table as CSV.")
    try:
        text, _ = ftfy.guess_bytes(content)
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not a text file; save it in UTF-8.") from error
    return text.removeprefix("\ufeff")  # The byte order mark that Excel puts before UTF-8.


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [csv_cell(cell.strip().strip("\ufeff\u200b\x1a\0")) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not (len(cells) == 1 and cells[0].startswith("```")):  # Pasted Markdown.
                yield reader.line_num, cells
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: {error}.") from error


def _positions(
    path: Path, header: Sequence[str], columns: Mapping[str, Sequence[str]]
) -> dict[str, int]:
    headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header]
    positions = {}
    for column, names in columns.items():
        if best := next((name for name in names if name in headings), None):
            if headings.count(best) > 1:
                raise DataError(f"{path} has two columns named {best!r}; rename one.")
            positions[column] = headings.index(best)
    return positions


def _cells(
    path: Path,
    rows: Iterator[tuple[int, list[str]]],
    header: Sequence[str],
    positions: Mapping[str, int],
) -> Iterator[Row]:
    for line, cells in rows:
        if cells == header:
            continue
        if len(cells) > len(header):
            raise DataError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns. "
                "Put quotes around a name that holds the separator."
            )
        if any("\n" in cells[index] for index in positions.values() if index < len(cells)):
            raise DataError(f"{path}, line {line}: a cell spans lines; is a quote left open?")
        padded = cells + [""] * (len(header) - len(cells))
        yield line, {column: padded[index] for column, index in positions.items()}
