"""Turns the value of `--data` into photos with boxes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from keras_deepconv.data.formats import voc
from keras_deepconv.data.formats.annotated.contents import Contents, Glimpse
from keras_deepconv.data.opening import existing_path, tfds_name
from keras_deepconv.data.options import FROM_FOLDERS, NO_OPTIONS, Data, DataOptions, is_in_memory
from keras_deepconv.detection.formats import box_table, coco, cvat, labelme, voc_boxes, yolo
from keras_deepconv.detection.formats.annotations import AnnotatedPhotos
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.errors import DataError, UsageError, some_of, warn


class Reader(Protocol):
    """A module that reads one format. To add a format, write one and list it in `READERS`."""

    LAYOUT: str

    def find(self, contents: Contents, options: DataOptions) -> list[Path]:
        """The files that are in this format; none if the path is not this reader's."""

    def read(
        self, contents: Contents, paths: Sequence[Path], options: DataOptions
    ) -> AnnotatedPhotos:
        """Reads the files that `find` gave."""


READERS: tuple[Reader, ...] = (voc_boxes, coco, yolo, box_table, cvat, labelme)


def open_boxes(data: Data, options: DataOptions = NO_OPTIONS) -> BoxSource:
    """Opens a folder or an annotation file in any format of `READERS`, or `tfds:NAME`."""
    if is_in_memory(data):
        raise UsageError(
            "Boxes are read from files: pass a folder or an annotation file as `data`."
        )
    if options.class_names is not None:
        raise UsageError("`class_names` has no effect on boxes. `classes` keeps some of them.")
    if options.label_separator is not None:
        raise UsageError("`label_separator` has no effect on boxes, which have one label each.")
    if name := tfds_name(data, options.data_dir):
        from keras_deepconv.detection.formats.tfds_objects import TfdsObjects

        _refuse_column_options(options, data, "a TFDS set")
        stored = TfdsObjects(name, options.data_dir)
        return BoxSource(stored, stored.annotations)
    contents = Contents(existing_path(data))
    reader, paths = _choose_reader(contents, options)
    if reader is not box_table:
        _refuse_column_options(options, data, reader.LAYOUT)
    photos, annotations = reader.read(contents, paths, options)
    if photos.unlabelled:
        count, names = len(photos.unlabelled), some_of(photos.unlabelled)
        warn(f"Left out {count} photo(s) of {data} with no annotation: {names}.")
    return BoxSource(photos, annotations)


def holds_boxes(data: Data, options: DataOptions = NO_OPTIONS) -> bool:
    """Whether `data` has boxes. It looks at only a few folders and the start of a few files."""
    if name := tfds_name(data, options.data_dir):
        from keras_deepconv.detection.formats.tfds_objects import has_objects

        return has_objects(name, options.data_dir)
    if is_in_memory(data) or options.label_column == FROM_FOLDERS:
        return False
    glimpse = Glimpse(existing_path(data))
    for reader in (box_table,) if options.table_options() else READERS:
        paths = reader.find(glimpse, options)
        # A few annotation files in folders of classes do not make those a set of boxes.
        if voc.lie_in_class_folders(glimpse, paths) and 2 * len(paths) < len(glimpse.photos):
            continue
        if paths:
            return True
    return False


def _choose_reader(contents: Contents, options: DataOptions) -> tuple[Reader, list[Path]]:
    if options.table_options() and (tables := box_table.find(contents, options)):
        return box_table, tables
    # VOC's own folders leave no doubt, whatever conversions lie beside them.
    if voc.has_standard_folders(contents.given):
        return voc_boxes, voc_boxes.find(contents, options)
    fitting = [(reader, paths) for reader in READERS if (paths := reader.find(contents, options))]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        every = {path for _, paths in fitting for path in paths}
        choices = [f"{_path_to_pass(paths, every)} for {one.LAYOUT}" for one, paths in fitting]
        raise DataError(
            f"{contents.given} holds boxes in {len(fitting)} formats. Pass {', or '.join(choices)}."
        )
    if contents.is_file:
        if contents.files(".xml"):
            raise DataError(f"{contents.given} is neither a Pascal VOC nor a CVAT annotation.")
        return box_table, [contents.given]  # Its error says which columns are needed.
    others = contents.ignored(())
    raise DataError(
        f"{contents.given} holds no boxes in a known format: it has {len(contents.photos)} "
        f"photo(s) and {some_of(others) or 'no other files'}. Pass a folder or a file with "
        f"{', '.join(reader.LAYOUT for reader in READERS[:-1])} or {READERS[-1].LAYOUT}."
    )


def _path_to_pass(paths: Sequence[Path], of_every_format: set[Path]) -> Path:
    """The folder that holds just these files, or else one of them."""
    folder = Path(os.path.commonpath(paths))
    holds_others = any(path.is_relative_to(folder) for path in of_every_format - set(paths))
    return paths[0] if holds_others else folder


def _refuse_column_options(options: DataOptions, data: Data, layout: str) -> None:
    if names := options.table_options():
        raise UsageError(f"`{names[0]}` applies only to a table, and {data} is {layout}.")
