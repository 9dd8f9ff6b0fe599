"""Turns the value of `--data` into photos with boxes."""

from keras_deepconv._util.files import Location
from keras_deepconv.data.formats.voc import is_voc, read_voc
from keras_deepconv.data.opening import existing_path, tfds_name
from keras_deepconv.data.options import NO_OPTIONS, DataOptions
from keras_deepconv.detection.formats.box_table import read_box_table
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.errors import DataError


def open_boxes(data: Location, options: DataOptions = NO_OPTIONS) -> BoxSource:
    """Opens a Pascal VOC folder, a CSV of boxes, or `tfds:NAME`."""
    if name := tfds_name(data, options.data_dir):
        from keras_deepconv.detection.formats.tfds_objects import TfdsObjects

        stored = TfdsObjects(name, options.data_dir)
        return BoxSource(stored, stored.annotations)
    path = existing_path(data)
    if path.is_file():
        return BoxSource(*read_box_table(path))
    if not is_voc(path):
        raise DataError(
            f"{data} has no Annotations and JPEGImages folders. Give a Pascal VOC folder, or a "
            "CSV of file,xmin,ymin,xmax,ymax,label."
        )
    voc = read_voc(path, with_boxes=True)
    return BoxSource(voc, voc.annotations)
