"""Pascal VOC folders: an XML file of objects for each photo, and lists that split them."""

from pathlib import Path
from xml.etree import ElementTree

from keras_deepconv.data.formats.label_table import file_finder, merge_spellings
from keras_deepconv.data.formats.tables import read_text
from keras_deepconv.data.source import TEST, TRAIN, VALIDATION, Example, FileSource
from keras_deepconv.detection.formats.annotations import (
    CORNERS,
    Annotation,
    Mark,
    read_flag,
    read_number,
    read_size,
)
from keras_deepconv.errors import DataError, some_of, warn
from keras_deepconv.images.listing import has_photo_suffix

# In this order, so that `val.txt` claims its photos from `trainval.txt`.
_LISTS = {"trainval": TRAIN, "train": TRAIN, "val": VALIDATION, "test": TEST}
_MAX_BYTES = 2**24


class VocSource(FileSource):
    """For classification, each photo has the classes of its objects."""

    is_multi_label = True

    def __init__(self, root: Path, examples: list[Example], annotations: dict[str, Annotation]):
        super().__init__(root, root, examples, ())
        self.annotations = annotations
        self.class_names = sorted({m.label for a in annotations.values() for m in a.marks})

    def labels_of(self, example: Example) -> dict[str, bool]:
        # A class is certain if any of its objects is, and sorting puts that one last.
        marks = sorted(self.annotations[example.name].marks, key=lambda mark: not mark.difficult)
        return {mark.label: not mark.difficult for mark in marks}


def is_voc(root: Path) -> bool:
    return (root / "Annotations").is_dir() and (root / "JPEGImages").is_dir()


def read_voc(root: Path, with_boxes: bool = False) -> VocSource:
    find, splits = file_finder(root), _read_lists(root / "ImageSets" / "Main")
    paths = sorted(p for p in (root / "Annotations").glob("[!.]*") if p.suffix.lower() == ".xml")
    by_stem = {
        path.stem: _read_annotation(path, with_boxes)
        for path in paths
        if path.stem in splits or not splits
    }
    if not by_stem:
        raise DataError(f"{root / 'Annotations'} holds no annotation of a listed photo.")
    if missing := sorted(splits.keys() - by_stem.keys()):
        warn(f"Left out {len(missing)} listed photo(s) with no annotation: {some_of(missing)}.")
    spelled = merge_spellings(root, [mark.label for a in by_stem.values() for mark in a.marks])
    examples, annotations = [], {}
    for stem, annotation in by_stem.items():
        for mark in annotation.marks:
            mark.label = spelled[mark.label]
        name = find(f"JPEGImages/{stem}")
        annotations[name] = annotation
        label = " + ".join(sorted({mark.label for mark in annotation.marks}))
        examples.append(Example(name, label, splits.get(stem)))
    return VocSource(root, examples, annotations)


def _read_lists(folder: Path) -> dict[str, str]:
    splits: dict[str, str] = {}
    for name, split in _LISTS.items():
        if (path := folder / f"{name}.txt").is_file():
            lines = filter(None, (line.strip() for line in read_text(path).splitlines()))
            splits |= {Path(x).stem if has_photo_suffix(x) else x: split for x in lines}
    return splits


def _read_annotation(path: Path, with_boxes: bool) -> Annotation:
    if path.stat().st_size > _MAX_BYTES:
        raise DataError(f"{path} is past the limit of {_MAX_BYTES // 2**20} MB for an annotation.")
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DataError(f"{path} is not valid XML ({error}).") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise DataError(f"{path} is not a Pascal VOC annotation: it begins with <{root.tag}>.")
    annotation = Annotation()
    for number, element in enumerate(root.iter("object"), start=1):
        place = f"{path}, object {number}"
        if not (label := _text(element, "name", place)):
            raise DataError(f"{place} has no name.")
        corners = [
            read_number(_text(element, f"bndbox/{name}", place), name, place)
            for name in CORNERS * with_boxes
        ]
        difficult = read_flag(_text(element, "difficult", place), "difficult", place)
        annotation.marks.append(Mark(label, corners, difficult))
    if with_boxes:
        sides = (_text(root, f"size/{name}", str(path)) for name in ("width", "height"))
        annotation.size = read_size(next(sides), next(sides), str(path))
    return annotation


def _text(parent: ElementTree.Element, name: str, place: str) -> str:
    values = {"".join(element.itertext()).strip() for element in parent.findall(name)}
    if len(values) > 1:
        raise DataError(f"{place} has more than one {name}; keep one.")
    return values.pop() if values else ""
