"""Turns the value of `--data` into a source."""

from pathlib import Path

from keras_deepconv.data.box_source import BoxSource
from keras_deepconv.data.box_table import read_box_table
from keras_deepconv.data.class_folders import read_class_folders
from keras_deepconv.data.label_table import read_label_table
from keras_deepconv.data.source import Source
from keras_deepconv.data.voc import is_voc, read_voc
from keras_deepconv.errors import DataError
from keras_deepconv.files import Location


def open_source(
    data: Location, data_dir: Location | None = None, multi_label: bool = False
) -> Source:
    """Opens a folder of class folders, a CSV of `file,label`, or `tfds:NAME`.

    Args:
        data_dir: Where TFDS keeps its data sets; by default, `~/tensorflow_datasets`.
        multi_label: Also accept a Pascal VOC folder, whose photos may have several classes.
    """
    if name := _tfds_name(data, data_dir):
        from keras_deepconv.data.tfds_source import TfdsSource  # Imports TensorFlow.

        return TfdsSource(name, data_dir)
    path = _existing(data)
    if path.is_file():
        return read_label_table(path)
    if is_voc(path):
        if not multi_label:
            raise DataError(
                f"{data} is a Pascal VOC folder, with several classes a photo; use `svm`, "
                "`train-localizer` or `train-detector`."
            )
        return read_voc(path)
    folders = [p for p in path.iterdir() if p.is_dir() and not p.name.startswith(".")]
    if len(folders) < 2 and (path / "labels.csv").is_file():
        return read_label_table(path / "labels.csv")
    return read_class_folders(path)


def open_boxes(data: Location, data_dir: Location | None = None) -> BoxSource:
    """Opens a Pascal VOC folder, a CSV of boxes, or `tfds:NAME`."""
    if name := _tfds_name(data, data_dir):
        from keras_deepconv.data.tfds_source import TfdsObjects

        stored = TfdsObjects(name, data_dir)
        return BoxSource(stored, stored.annotations)
    path = _existing(data)
    if path.is_file():
        return BoxSource(*read_box_table(path))
    if not is_voc(path):
        raise DataError(
            f"{data} has no Annotations and JPEGImages folders. Give a Pascal VOC folder, or a "
            "CSV of file,xmin,ymin,xmax,ymax,label."
        )
    voc = read_voc(path, with_boxes=True)
    return BoxSource(voc, voc.annotations)


def _tfds_name(data: Location, data_dir: Location | None) -> str | None:
    if isinstance(data, str) and data.lower().startswith("tfds:"):
        return data[5:]
    if data_dir is not None:
        raise DataError("`data_dir` applies only to `tfds:NAME`; give a folder or CSV as `data`.")
    return None


def _existing(data: Location) -> Path:
    path = Path(data).expanduser()
    if not path.exists():
        raise DataError(f"{data}: no such folder or CSV file. For a TFDS set, write tfds:NAME.")
    return path
