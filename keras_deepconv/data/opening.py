"""Turns the value of `--data` into a source."""

from pathlib import Path

from keras_deepconv._util.files import Location
from keras_deepconv.data.formats.class_folders import read_class_folders
from keras_deepconv.data.formats.label_table import read_label_table
from keras_deepconv.data.formats.voc import is_voc, read_voc
from keras_deepconv.data.options import NO_OPTIONS, DataOptions
from keras_deepconv.data.source import Source
from keras_deepconv.errors import DataError


def open_source(
    data: Location, options: DataOptions = NO_OPTIONS, multi_label: bool = False
) -> Source:
    """Opens a folder of class folders, a CSV of `file,label`, or `tfds:NAME`.

    Args:
        multi_label: Also accept a Pascal VOC folder, whose photos may have several classes.
    """
    if name := tfds_name(data, options.data_dir):
        from keras_deepconv.data.formats.tfds_source import TfdsSource  # Imports TensorFlow.

        return TfdsSource(name, options.data_dir)
    path = existing_path(data)
    if path.is_file():
        return read_label_table(path)
    if is_voc(path):
        return read_voc(path)
    folders = [p for p in path.iterdir() if p.is_dir() and not p.name.startswith(".")]
    if len(folders) < 2 and (path / "labels.csv").is_file():
        return read_label_table(path / "labels.csv")
    return read_class_folders(path)


def tfds_name(data: Location, data_dir: Location | None) -> str | None:
    if isinstance(data, str) and data.lower().startswith("tfds:"):
        return data[5:]
    if data_dir is not None:
        raise DataError("`data_dir` applies only to `tfds:NAME`; give a folder or CSV as `data`.")
    return None


def existing_path(data: Location) -> Path:
    path = Path(data).expanduser()
    if not path.exists():
        raise DataError(f"{data}: no such folder or CSV file. For a TFDS set, write tfds:NAME.")
    return path
