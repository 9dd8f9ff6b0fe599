"""What every reader of a layout provides, and the view of the files that all of them share."""

import abc
import functools
import re
from pathlib import Path, PurePosixPath

from keras_deepconv.data.formats.photo_tables.locating import PhotoIndex, PhotoLocator
from keras_deepconv.data.formats.photo_tables.table import (
    DamagedTable,
    PhotoTable,
    read_photo_table,
)
from keras_deepconv.data.formats.voc import is_voc
from keras_deepconv.data.options import FROM_FOLDERS, DataOptions
from keras_deepconv.data.source import Source
from keras_deepconv.data.split_names import split_named
from keras_deepconv.errors import DataError
from keras_deepconv.images.listing import Listing, list_photos

WITHOUT_TABLES = f"To use only the folders' names, pass `label_column` as {FROM_FOLDERS!r}."
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
_DEEPEST_TABLE = 3  # Levels of folders, as in `download/name/train/labels.csv`.
# A competition's `sample_submission.csv` has the form of labels, but its values are made up.
_NOT_LABELS = re.compile(r"submission|submit|sample_?sub|prediction", re.IGNORECASE)


class DataFolder:
    """A folder that was given as `data`. It is listed once, and its tables are read once."""

    def __init__(self, root: Path, options: DataOptions) -> None:
        self.root, self.options = root, options
        self.listing: Listing = list_photos(root)
        self.table_errors: list[DataError] = []

    @functools.cached_property
    def is_voc(self) -> bool:
        return is_voc(self.root)

    @functools.cached_property
    def tables(self) -> dict[str, PhotoTable]:
        """The tables and lists that name photos, by their paths relative to the folder.

        `table_errors` then says why each of the other tables could not be used.
        """
        if self.options.label_column == FROM_FOLDERS:
            return {}
        index = PhotoIndex(lambda: self.listing.photos)
        tables = {}
        for name in self._table_names():
            locator = PhotoLocator(self.root, name, index)
            try:
                table = read_photo_table(self.root / name, locator, self.options.file_column)
            except DamagedTable as error:
                # Passing over it could turn folders such as `day1` and `day2` into classes.
                raise DataError(f"{error} {WITHOUT_TABLES}") from error
            except DataError as error:
                self.table_errors.append(error)
                continue
            cells = [cell for cell in table.columns[table.file_column] if cell]
            if any(locator.is_path(cell) or locator.is_nearby(cell) for cell in cells):
                tables[name] = table
            else:
                self.table_errors.append(DataError(f"The photos of {table.path} are not there."))
        return tables

    def _table_names(self) -> list[str]:
        names = []
        for name in self.listing.documents:
            path = PurePosixPath(name)
            if len(path.parts) > _DEEPEST_TABLE + 1 or _NOT_LABELS.search(path.name):
                continue
            suffix = path.suffix.lower()
            is_list = suffix == ".txt" and (split_named(path.stem) or "label" in path.stem.lower())
            if suffix in _TABLE_SUFFIXES or (is_list and not self.is_voc):
                names.append(path)
        if not names:
            return []
        # A file that is named after a photo describes that photo alone.
        stems = {name.rpartition("/")[2].rpartition(".")[0] for name in self.listing.photos}
        return [str(path) for path in names if path.stem not in stems]


class Reader(abc.ABC):
    """Reads one layout. To add a layout, write a subclass and add it to `opening.READERS`.

    Attributes:
        takes_table_options: Whether `file_column`, `label_column` and `label_separator` apply.
    """

    takes_table_options = False

    def __init__(self, folder: DataFolder) -> None:
        self.folder = folder

    @abc.abstractmethod
    def fits(self) -> bool:
        """Whether the folder has this layout."""

    @abc.abstractmethod
    def read(self) -> Source:
        """Reads a folder that fits."""

    def near_miss(self) -> str | None:
        """For a folder that almost fits: what was found, and what to pass, in full sentences."""
        return None

    @abc.abstractmethod
    def how_to_choose(self) -> str:
        """What to pass to get this layout when another fits too. It completes "Pass ..."."""
