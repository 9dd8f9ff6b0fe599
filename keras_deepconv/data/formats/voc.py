"""Pascal VOC: an XML file that names the objects of each photo, in any arrangement of folders."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from keras_deepconv.data.formats.annotated.contents import (
    Contents,
    Glimpse,
    sample_by_folder,
    start_of,
)
from keras_deepconv.data.formats.annotated.folder_names import folder_of, key_of
from keras_deepconv.data.formats.annotated.pairing import Paired, pair_with_photos
from keras_deepconv.data.formats.annotated.xml_files import Fields, read_flag, read_xml
from keras_deepconv.data.formats.label_table import merge_spellings
from keras_deepconv.data.source import Example, FileSource, joined_labels
from keras_deepconv.data.split_names import split_named
from keras_deepconv.errors import DataError

LAYOUT = "Pascal VOC XML files"
_MAX_BYTES = 2**24
_ROOT_TAG = re.compile(r"<(\w+:)?annotation[\s>/]")

Details = TypeVar("Details")
# Reads more of a file than its classes, given the whole file and each of its objects.
DetailReader = Callable[[Fields, Sequence[Fields]], Details]


@dataclass(slots=True)
class VocFile(Generic[Details]):
    """The class of each object in one photo, and whether that object is marked as difficult."""

    labels: list[str]
    difficult: list[bool]
    details: Details


class VocSource(FileSource):
    """VOC data for classification: each photo has the classes of its objects."""

    is_multi_label = True

    def __init__(self, root: Path, paired: Paired[VocFile[None]]) -> None:
        photos, self._files = paired.photos, paired.annotations
        examples = [example for example, _ in photos.items()]
        for example in examples:
            example.label = joined_labels(set(self._files[example.name].labels))
        super().__init__(Path(photos.location), root, examples, photos.ignored)
        self.class_names = sorted({label for one in self._files.values() for label in one.labels})
        self.layout, self.split_origin = photos.layout, photos.split_origin
        self.unlabelled = photos.unlabelled

    def labels_of(self, example: Example) -> dict[str, bool]:
        file = self._files[example.name]
        objects = list(zip(file.labels, file.difficult, strict=True))
        # A class is scored if at least one of its objects is not difficult.
        labels = {label: False for label, difficult in objects if difficult}
        return labels | {label: True for label, difficult in objects if not difficult}


def is_voc(root: Path) -> bool:
    """Whether the classes of the photos in `root` are to be read from VOC files."""
    if has_standard_folders(root):
        return True
    glimpse = Glimpse(root)
    paths = find_voc_files(glimpse)
    return bool(paths) and not lie_in_class_folders(glimpse, paths)


def read_voc(root: Path) -> VocSource:
    contents = Contents(root).whole_set()
    paired = read_voc_files(contents, find_voc_files(contents), lambda *_: None)
    return VocSource(contents.root, paired)


def has_standard_folders(root: Path) -> bool:
    return (root / "Annotations").is_dir() and (root / "JPEGImages").is_dir()


def find_voc_files(contents: Contents) -> list[Path]:
    """The XML files of every folder in which some begin as VOC's do."""
    paths = contents.files(".xml")
    if has_standard_folders(contents.given):
        inside = f"{(contents.given / 'Annotations').as_posix()}/"
        return [path for path in paths if path.as_posix().startswith(inside)]
    found = []
    for group, sample in sample_by_folder(paths):
        if any(_ROOT_TAG.search(start_of(path)) for path in sample):
            found += group
    return found


def read_voc_files(
    contents: Contents, paths: Sequence[Path], read_details: DetailReader[Details]
) -> Paired[VocFile[Details]]:
    """Reads `paths` and finds their photos and splits."""
    is_standard = has_standard_folders(contents.root)

    def read(path: Path) -> tuple[VocFile[Details], str] | None:
        root = read_xml(path, _MAX_BYTES)
        if root.tag != "annotation":
            if is_standard:
                raise DataError(f"{path} is not a VOC annotation: it begins with <{root.tag}>.")
            return None
        whole = Fields(root, str(path))
        objects = [
            Fields(element, f"{path}, object {number}")
            for number, element in enumerate(root.iter("object"), start=1)
        ]
        labels = [_label_of(one) for one in objects]
        difficult = [read_flag(one.text("difficult"), "difficult", one.place) for one in objects]
        file = VocFile(labels, difficult, read_details(whole, objects))
        return file, (root.findtext("filename") or "").strip()

    paired = pair_with_photos(contents, paths, read, LAYOUT, "JPEGImages" if is_standard else "")
    files = paired.annotations.values()
    spellings = merge_spellings(contents.given, [label for one in files for label in one.labels])
    for file in files:
        file.labels = [spellings[label] for label in file.labels]
    return paired


def _label_of(fields: Fields) -> str:
    label = fields.text("name")
    if not label:
        raise DataError(f"{fields.place} has no name.")
    return unicodedata.normalize("NFC", label)


def lie_in_class_folders(contents: Contents, paths: Sequence[Path]) -> bool:
    """Whether the files lie beside photos that are sorted into a folder for each class."""
    if not paths or contents.is_file:
        return False

    def class_of(name: str) -> str | None:
        return next((part for part in key_of(folder_of(name)) if not split_named(part)), None)

    photo_folders = {folder_of(photo) for photo in contents.photos}
    names = [contents.name_of(path) for path in paths]
    if not all(folder_of(name) in photo_folders and class_of(name) for name in names):
        return False
    return len({class_of(f"{folder}/") for folder in photo_folders} - {None}) > 1
