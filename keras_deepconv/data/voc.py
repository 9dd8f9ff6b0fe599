"""Pascal VOC folders, read for classification: each photo has the classes of its objects."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from keras_deepconv.data.label_table import file_finder, merge_spellings
from keras_deepconv.data.source import TEST, TRAIN, VALIDATION, Example, FileSource
from keras_deepconv.errors import DataError

# In this order, so that `val.txt` claims its photos from `trainval.txt`.
_LISTS = {"trainval": TRAIN, "train": TRAIN, "val": VALIDATION, "test": TEST}
_MAX_BYTES = 2**24


class VocSource(FileSource):
    is_multi_label = True

    def __init__(self, root: Path, examples: list[Example], labels: dict[str, dict[str, bool]]):
        super().__init__(root, root, examples, ())
        self._labels = labels
        self.class_names = sorted({name for names in labels.values() for name in names})

    def labels_of(self, example: Example) -> dict[str, bool]:
        return self._labels[example.name]


def is_voc(root: Path) -> bool:
    return (root / "Annotations").is_dir() and (root / "JPEGImages").is_dir()


def read_voc(root: Path) -> VocSource:
    find, splits = file_finder(root), _read_lists(root / "ImageSets" / "Main")
    paths = sorted(p for p in (root / "Annotations").glob("[!.]*") if p.suffix.lower() == ".xml")
    objects = {
        path.stem: _read_objects(path) for path in paths if path.stem in splits or not splits
    }
    if not objects:
        raise DataError(f"{root / 'Annotations'} holds no annotation of a listed photo.")
    spelled = merge_spellings(root, [name for found in objects.values() for name, _ in found])
    examples, labels = [], {}
    for stem, found in objects.items():
        name = find(f"JPEGImages/{stem}")
        # A class is certain if any of its objects is, and sorting puts that one last.
        labels[name] = {spelled[label]: sure for label, sure in sorted(found, key=lambda o: o[1])}
        examples.append(Example(name, " + ".join(sorted(labels[name])), splits.get(stem)))
    return VocSource(root, examples, labels)


def _read_lists(folder: Path) -> dict[str, str]:
    splits: dict[str, str] = {}
    for name, split in _LISTS.items():
        if (path := folder / f"{name}.txt").is_file():
            lines = path.read_text("utf-8-sig", "surrogateescape").splitlines()
            splits |= {line.strip(): split for line in lines if line.strip()}
    return splits


def _read_objects(path: Path) -> Sequence[tuple[str, bool]]:
    """Each object's class, and whether it counts: VOC scores ignore the "difficult" ones."""
    if path.stat().st_size > _MAX_BYTES:
        raise DataError(f"{path} is past the limit of {_MAX_BYTES // 2**20} MB for an annotation.")
    try:
        annotation = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DataError(f"{path} is not valid XML ({error}).") from error
    if annotation.tag.rpartition("}")[2] != "annotation":
        raise DataError(
            f"{path} is not a Pascal VOC annotation: it begins with <{annotation.tag}>."
        )
    found = []
    for element in annotation.findall("{*}object"):
        if not (name := element.findtext("{*}name", "").strip()):
            raise DataError(f"{path} has an object with no name.")
        found.append(
            (name, element.findtext("{*}difficult", "").strip().lower() not in ("1", "true"))
        )
    return found
