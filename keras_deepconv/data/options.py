"""How to read the value of `data`, where the files themselves do not say."""

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from keras_deepconv._util.files import Location
from keras_deepconv.errors import UsageError

FROM_FOLDERS = "folder"  # The `label_column` which says that the folders' names are the labels.
NO_SEPARATOR = "none"
_TABLE_OPTIONS = ("file_column", "label_column", "label_separator")

# A path or `tfds:NAME`; or in memory `(images, labels)`, `(photo, label)` pairs, a DataFrame, a
# `tf.data.Dataset`, or a dict of these by split.
Data = Location | Iterable[Any]


@dataclass(frozen=True)
class DataOptions:
    """The keyword arguments that every function with a `data` argument takes.

    Attributes:
        data_dir: Where TFDS keeps its data sets; by default, `~/tensorflow_datasets`.
        file_column: The heading of the table column that names the photos.
        label_column: The heading of the table column that holds the labels, or several headings
            with commas between them. For a folder, "folder" means that the names of its folders
            are the labels, whatever they are and whatever else it holds.
        label_separator: What stands between several labels in one cell, such as ";" or " ".
            "none" means that each cell is one label.
        class_names: For data in memory whose labels are numbers, the name of each number.
    """

    data_dir: Location | None = None
    file_column: str | None = None
    label_column: str | None = None
    label_separator: str | None = None
    class_names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.class_names is not None:
            names = self.class_names
            if isinstance(names, str | Set | Mapping) or not isinstance(names, Iterable):
                raise UsageError(f"`class_names` must be a list of names; received {names!r}.")
            object.__setattr__(self, "class_names", [str(name) for name in names])
        for name in self.table_options():
            value = getattr(self, name)
            if not isinstance(value, str) or not value:
                raise UsageError(f"`{name}` must be text that is not empty; received {value!r}.")

    def table_options(self) -> list[str]:
        """The names of the options that were given and that say how to read a table."""
        return [name for name in _TABLE_OPTIONS if getattr(self, name) is not None]


NO_OPTIONS = DataOptions()


def is_in_memory(data: Data) -> bool:
    return not isinstance(data, str | os.PathLike)
