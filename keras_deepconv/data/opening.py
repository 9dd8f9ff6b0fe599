"""Turns the value of `--data` into a source."""

import os
from pathlib import Path

from keras_deepconv.data.class_folders import read_class_folders
from keras_deepconv.data.label_table import read_label_table
from keras_deepconv.data.source import Source
from keras_deepconv.data.voc import is_voc, read_voc
from keras_deepconv.errors import DataError

Location = str | os.PathLike[str]


def open_source(
    data: Location, data_dir: Location | None = None, multi_label: bool = False
) -> Source:
    """Opens a folder of class folders, a CSV of `file,label`, or `tfds:NAME`.

    Args:
        data_dir: Where TFDS keeps its data sets; by default, `~/tensorflow_datasets`.
        multi_label: Also accept a Pascal VOC folder, whose photos may have several classes.
    """
    if isinstance(data, str) and data.lower().startswith("tfds:"):
        from keras_deepconv.data.tfds_source import TfdsSource  # Imports TensorFlow.

        return TfdsSource(data[5:], None if data_dir is None else os.fspath(data_dir))
    if data_dir is not None:
        raise DataError("`data_dir` applies only to `tfds:NAME`; give a folder or CSV as `data`.")
    path = Path(data).expanduser()
    if path.is_file():
        return read_label_table(path)
    if not path.is_dir():
        raise DataError(f"{data}: no such folder or CSV file. For a TFDS set, write tfds:NAME.")
    if is_voc(path):
        if not multi_label:
            raise DataError(
                f"{data} is a Pascal VOC folder, with several classes a photo; use `svm`."
            )
        return read_voc(path)
    folders = [p for p in path.iterdir() if p.is_dir() and not p.name.startswith(".")]
    if len(folders) < 2 and (path / "labels.csv").is_file():
        return read_label_table(path / "labels.csv")
    return read_class_folders(path)
