"""Finds a table's delimiter, header and file column from the photos that its cells name."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_deepconv.data.formats.label_table import FILE_HEADINGS, LABEL_HEADINGS
from keras_deepconv.data.formats.photo_tables.header import (
    NamesPhoto,
    Sample,
    find_header,
    is_file_heading,
    is_usual_header,
)
from keras_deepconv.data.formats.photo_tables.locating import PhotoLocator
from keras_deepconv.data.formats.tables import (
    DELIMITERS,
    padded_row,
    plain_heading,
    read_rows,
    read_text,
    require_one_line,
)
from keras_deepconv.errors import DataError, some_of
from keras_deepconv.images.listing import has_photo_suffix

_SAMPLE_ROWS = 250
_MOST_SAMPLED_COLUMNS = 100


class DamagedTable(DataError):
    """A table names photos, but one of its rows cannot be read."""


@dataclass(eq=False)
class PhotoTable:
    """A table in which one column names photos.

    Attributes:
        path: The table's file.
        headings: The header row. A table that has none gets the headings "1", "2" and so on.
        has_header: Whether it has one.
        lines: The line number of each row.
        columns: The cells of each column, row by row.
        file_column: The position of the column that names the photos.
        locator: Finds those photos.
    """

    path: Path
    headings: list[str]
    has_header: bool
    lines: list[int]
    columns: list[Sequence[str]]
    file_column: int
    locator: PhotoLocator

    def cells(self, column: int) -> Sequence[str]:
        """The cells of a column that is going to be used, none of which may span lines."""
        for line, cell in zip(self.lines, self.columns[column], strict=True):
            require_one_line(self.path, line, cell)
        return self.columns[column]


def read_photo_table(path: Path, locator: PhotoLocator, file_column: str | None) -> PhotoTable:
    """Reads a CSV, a list with spaces between its columns, or a file of JSON lines.

    Raises:
        DataError: If no column names photos, or two do and `file_column` does not say which.
    """
    parse, sample, names_photo = _best_parser(path, locator)
    counts = _photos_by_column(sample, names_photo)
    if not counts and file_column is None:
        raise DataError(
            f"{path} has no column that names photos in or near its folder. It needs a header row "
            "with the columns file,label, or `file_column`."
        )
    most = max(counts.values(), default=0)
    candidates = [column for column, count in counts.items() if count > most / 2] or [0]
    header, first_row = find_header(sample, candidates, names_photo)
    headings = header or [str(n + 1) for n in range(max(map(len, sample[first_row:]), default=0))]
    rows = itertools.islice(parse(), first_row, None)
    try:
        lines, columns = _columns(path, rows, headings, header)
    except DataError as error:
        if names_photo in (locator.is_path, locator.is_nearby):
            raise DamagedTable(str(error)) from error
        raise
    if file_column is not None:
        position = find_column(path, headings, file_column, "file_column")
    else:
        position = _choose_file_column(path, headings, columns, candidates)
    return PhotoTable(path, headings, header is not None, lines, columns, position, locator)


def find_column(path: Path, headings: Sequence[str], wanted: str, argument: str) -> int:
    """The position of the column that the user named in `argument`."""
    positions = [index for index, heading in enumerate(headings) if heading == wanted] or [
        index
        for index, heading in enumerate(headings)
        if plain_heading(heading) == plain_heading(wanted)
    ]
    if not positions:
        raise DataError(
            f"`{argument}` is {wanted!r}, but {path} has the columns {some_of(headings, 12)}."
        )
    if len(positions) > 1:
        raise DataError(f"{path} has two columns named {wanted!r}; rename one.")
    return positions[0]


_Parser = Callable[[], Iterator[tuple[int, list[str]]]]


def _best_parser(path: Path, locator: PhotoLocator) -> tuple[_Parser, Sample, NamesPhoto]:
    """The parser that finds the most photos, its first rows, and the test that found them."""
    parsers = _parsers(path, read_text(path))
    samples = [_sample(parse) for parse in parsers]
    for parse, sample in zip(parsers, samples, strict=True):
        if sample and is_usual_header(sample[0]):  # That settles the delimiter.
            parsers, samples = [parse], [sample]
            break
    # Each test is looser or slower than the one before. The last two find missing photos.
    for names_photo in (locator.is_path, locator.is_nearby, has_photo_suffix, is_file_heading):
        counts = [_photos_by_column(sample, names_photo) for sample in samples]
        fits = list(map(_fit, samples, counts))
        best = fits.index(max(fits))
        if _is_convincing(samples[best], counts[best]):
            return parsers[best], samples[best], names_photo
    if not any(samples):
        list(parsers[0]())  # If the text cannot be parsed, this raises the error that says why.
    return parsers[0], samples[0], locator.is_nearby


def _parsers(path: Path, text: str) -> list[_Parser]:
    """One function for each way in which `text` might be cut into rows and cells."""
    if path.suffix.lower() == ".jsonl":
        return [lambda: _json_rows(path, text)]

    def parser(delimiter: str) -> _Parser:
        return lambda: read_rows(path, text, delimiter)

    return [parser(delimiter) for delimiter in f"{DELIMITERS} "]


def _json_rows(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    """A header made of the objects' keys, then one row for each line."""
    records = {}
    for line, content in enumerate(text.split("\n"), start=1):
        if not content.strip():
            continue
        try:
            records[line] = dict(json.loads(content))
        except (ValueError, TypeError, RecursionError) as error:
            raise DataError(f"{path}, line {line} is not a JSON object.") from error
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    yield 0, [str(key) for key in keys]
    for line, record in records.items():
        yield line, ["" if record.get(key) is None else str(record[key]) for key in keys]


def _sample(parse: _Parser) -> Sample:
    try:
        return [cells for _, cells in itertools.islice(parse(), _SAMPLE_ROWS)]
    except DataError:  # With the wrong delimiter, a quote can swallow the rest of the file.
        return []


def _photos_by_column(sample: Sample, names_photo: NamesPhoto) -> dict[int, int]:
    """How many different photos each column names."""
    different = defaultdict(set)
    for cells in sample:
        for column, cell in enumerate(cells[:_MOST_SAMPLED_COLUMNS]):
            different[column].add(cell)
    counts = {
        column: sum(names_photo(cell) for cell in cells if cell)
        for column, cells in different.items()
    }
    return {column: count for column, count in counts.items() if count}


def _fit(sample: Sample, counts: dict[int, int]) -> tuple[bool, int]:
    """Ranks a delimiter. With a wrong one, `cat,1.jpg` is one cell that ends like a photo."""
    most = max(counts.values(), default=0)
    is_cut = sum(len(cells) > 1 for cells in sample) > len(sample) / 2
    return most > len(sample) / 4 and is_cut, most


def _is_convincing(sample: Sample, counts: dict[int, int]) -> bool:
    """False if only a few cells name photos, as the labels 0 and 1 do beside `0.jpg`."""
    if not counts:
        return False
    column = max(counts, key=lambda column: counts[column])
    cells = {row[column] for row in sample if len(row) > column}
    if any(map(is_file_heading, cells)) or any(map(has_photo_suffix, cells)):
        return True
    return counts[column] > len(sample) / 4


def _columns(
    path: Path,
    rows: Iterator[tuple[int, list[str]]],
    headings: Sequence[str],
    header: list[str] | None,
) -> tuple[list[int], list[Sequence[str]]]:
    lines: list[int] = []
    columns: list[list[str]] = [[] for _ in headings]
    for line, cells in rows:
        if cells == header:  # Tables that were joined end to end repeat their header.
            continue
        lines.append(line)
        for column, cell in zip(columns, padded_row(path, line, cells, len(headings)), strict=True):
            column.append(cell)
    return lines, list(columns)


def _choose_file_column(
    path: Path, headings: Sequence[str], columns: Sequence[Sequence[str]], candidates: Sequence[int]
) -> int:
    """Chooses among columns that all name photos, as a row number does beside `7.jpg`."""

    def rank(column: int) -> tuple[bool, int, bool]:
        heading = plain_heading(headings[column])
        is_bare = not any(map(has_photo_suffix, columns[column][:_SAMPLE_ROWS]))
        usual = FILE_HEADINGS.index(heading) if heading in FILE_HEADINGS else len(FILE_HEADINGS)
        return is_bare, usual, heading in ("", "unnamed0", "index")

    # Labels can name photos too, as `cat` does beside a sample `cat.jpg`.
    possible = [
        column
        for column, heading in enumerate(headings)
        if column in candidates and plain_heading(heading) not in LABEL_HEADINGS
    ]
    if not possible:
        possible = [column for column, heading in enumerate(headings) if is_file_heading(heading)]
    ranks = {column: rank(column) for column in possible}
    best = [column for column in ranks if ranks[column] == min(ranks.values())]
    if len(best) != 1:
        raise DataError(
            f"{path} could name its photos in any of the columns "
            f"{some_of([headings[column] for column in best] or headings)}. Pass `file_column`."
        )
    return best[0]
