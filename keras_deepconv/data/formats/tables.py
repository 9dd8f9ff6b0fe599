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
DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 50

Row = tuple[int, dict[str, str]]  # A line number, and that line's cells by column.


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[Row]:
    """Yields the rows under the header, without empty rows and repeated headers.

    Args:
        path: The table's file.
        columns: Each column, with the headings that mean it, the best first.
        required: The columns that must be there. The first holds photos' names. A table with no
            header must have exactly these, in this order.
    """
    text = read_text(path)
    for delimiter in DELIMITERS:
        rows = read_rows(path, text, delimiter)
        for _, header in itertools.islice(rows, MOST_TITLE_ROWS):
            positions = _positions(path, header, columns)
            if all(column in positions for column in required):
                return _cells(path, rows, header, positions)
    for delimiter in DELIMITERS:
        _, first = next(read_rows(path, text, delimiter), (0, []))
        if len(first) == len(required) and has_photo_suffix(first[0]):
            positions = {column: index for index, column in enumerate(required)}
            return _cells(path, read_rows(path, text, delimiter), required, positions)
    raise DataError(f"{path} needs a header row with the columns {','.join(required)}.")


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252."""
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


def read_rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the line number and the trimmed cells of each row that is not empty."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [csv_cell(cell.strip().strip("\ufeff\u200b\x1a\0")) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            is_markdown_fence = len(cells) == 1 and cells[0].startswith("```")
            if cells and not is_markdown_fence:
                yield reader.line_num, cells
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: {error}.") from error


def plain_heading(heading: str) -> str:
    """The form in which `File Name` and `file_name` are equal."""
    return re.sub(r"[\W_]", "", heading.casefold())


def _positions(
    path: Path, header: Sequence[str], columns: Mapping[str, Sequence[str]]
) -> dict[str, int]:
    headings = [plain_heading(cell) for cell in header]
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
        padded = padded_row(path, line, cells, len(header))
        chosen = {column: padded[index] for column, index in positions.items()}
        for cell in chosen.values():
            require_one_line(path, line, cell)
        yield line, chosen


def padded_row(path: Path, line: int, cells: list[str], width: int) -> list[str]:
    """Adds empty cells up to the header's `width`, and refuses a row that is wider."""
    if len(cells) > width:
        raise DataError(
            f"{path}, line {line}: {len(cells)} cells under {width} columns. "
            "Put quotes around a name that holds the separator."
        )
    return cells + [""] * (width - len(cells))


def require_one_line(path: Path, line: int, cell: str) -> None:
    if "\n" in cell:
        raise DataError(f"{path}, line {line}: a cell spans lines; is a quote left open?")
