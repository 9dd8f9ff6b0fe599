"""Finds the header of a table, which may have titles above it or be missing."""

from collections.abc import Callable, Sequence

from keras_deepconv.data.formats.label_table import FILE_HEADINGS, LABEL_HEADINGS
from keras_deepconv.data.formats.tables import (
    MOST_TITLE_ROWS,
    plain_heading,
)
from keras_deepconv.images.listing import has_photo_suffix

Sample = list[list[str]]  # The cells of the first rows of a table.
NamesPhoto = Callable[[str], bool]


def is_file_heading(cell: str) -> bool:
    return plain_heading(cell) in FILE_HEADINGS


def is_usual_header(cells: Sequence[str]) -> bool:
    """Whether a row has a usual heading for files and one for labels."""
    plain = set(map(plain_heading, cells))
    return not plain.isdisjoint(FILE_HEADINGS) and not plain.isdisjoint(LABEL_HEADINGS)


def find_header(
    sample: Sample, candidates: Sequence[int], names_photo: NamesPhoto
) -> tuple[list[str] | None, int]:
    """The header row, if there is one, and the position of the first row of data."""

    def has_photo(cells: list[str]) -> bool:
        named = [cells[column] for column in candidates if column < len(cells)]
        return any(
            has_photo_suffix(cell) or (names_photo(cell) and not is_file_heading(cell))
            for cell in named
            if cell
        )

    top = sample[: MOST_TITLE_ROWS + 1]
    for position, cells in enumerate(top):
        if is_usual_header(cells) and not has_photo(cells):
            return cells, position + 1
    first = next((index for index, cells in enumerate(sample) if has_photo(cells)), len(top))
    above = list(enumerate(sample[:first]))
    is_list = all(len(cells) == 1 for cells in sample[first:])
    for position, cells in reversed(above):
        if (len(cells) > 1 or is_list) and any(map(is_file_heading, cells)):
            return cells, position + 1
    # Rows whose photos are missing can stand between an unusual header and the first photo.
    for position, cells in reversed(above):
        if len(cells) > 1 and not _resembles_data(cells, sample[first:], candidates[0]):
            return cells, position + 1
    return None, next((position for position, cells in above if len(cells) > 1), first)


def _resembles_data(cells: list[str], rows: Sample, file_column: int) -> bool:
    if file_column < len(cells) and any(char.isdigit() for char in cells[file_column]):
        return True
    return all(
        any(row[column : column + 1] == [cell] for row in rows)
        for column, cell in enumerate(cells)
        if column != file_column
    )
