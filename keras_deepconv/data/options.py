"""How to read the value of `data`, where the files themselves do not say."""

from dataclasses import dataclass

from keras_deepconv._util.files import Location


@dataclass(frozen=True)
class DataOptions:
    """The keyword arguments that every function with a `data` argument takes.

    Attributes:
        data_dir: Where TFDS keeps its data sets; by default, `~/tensorflow_datasets`.
        file_column: The heading of the table column that names the photos.
        label_column: The heading of the table column that holds the labels.
        label_separator: What stands between several labels in one cell, such as ";" or " ".
            "none" means that each cell is one label.
    """

    data_dir: Location | None = None
    file_column: str | None = None
    label_column: str | None = None
    label_separator: str | None = None


NO_OPTIONS = DataOptions()
