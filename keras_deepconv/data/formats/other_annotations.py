"""Notices the files of a detection data set, so that its folders are not taken for classes."""

from pathlib import Path, PurePosixPath

from keras_deepconv.images.listing import Listing

_DEEPEST = 3
_MOST_JSON_FILES = 20
_PEEK_BYTES = 2**20


def other_annotations(root: Path, listing: Listing) -> str | None:
    """Names a COCO file or a YOLO label file in the folder, if there is one."""
    json_files = [
        name
        for name in listing.documents
        if name.lower().endswith(".json") and name.count("/") <= _DEEPEST
    ]
    json_files.sort(key=lambda name: name.count("/"))
    for name in json_files[:_MOST_JSON_FILES]:
        if _is_coco(root / name):
            return f"COCO's {name}"
    text_files = [
        path
        for path in map(PurePosixPath, listing.documents)
        if path.suffix == ".txt" and _is_yolo_folder(path.parent)
    ]
    if text_files:
        stems = {PurePosixPath(name).stem for name in listing.photos}
        for path in text_files:
            if path.stem in stems:
                return f"YOLO's {path}"
    return None


def _is_yolo_folder(folder: PurePosixPath) -> bool:
    return "labels" in folder.parts or folder.name.startswith("obj_")  # CVAT's `obj_train_data`.


def _is_coco(path: Path) -> bool:
    """Looks only at both ends, because these files reach a gigabyte."""
    try:
        with path.open("rb") as file:
            ends = file.read(_PEEK_BYTES)
            file.seek(max(path.stat().st_size - _PEEK_BYTES, 0))
            ends += file.read()
    except OSError:
        return False
    return b'"bbox"' in ends and b'"image_id"' in ends
