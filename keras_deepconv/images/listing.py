"""Finding the photos in a folder."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from keras_deepconv.errors import DataError
from keras_deepconv.images.reading import RAW_SUFFIXES, opener_for

# Files with these endings are meant as photos, so one that we cannot read is reported.
PHOTO_SUFFIXES = RAW_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".avif"),
    *(".ppm", ".pgm", ".heic", ".heif", ".jxl", ".jp2", ".psd"),
}
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__")


@dataclass
class Listing:
    """Names relative to the folder, with "/". `ignored` holds the hidden files and non-photos."""

    photos: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)


def list_photos(folder: Path) -> Listing:
    """Everything under `folder`, sorted, following links."""
    listing = Listing()
    for name, is_photo in _walk(str(folder), "", (os.path.realpath(folder),)):
        (listing.photos if is_photo else listing.ignored).append(name)
    return listing


def _walk(folder: str, prefix: str, ancestors: tuple[str, ...]) -> Iterator[tuple[str, bool]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise DataError(f"Cannot list {folder}: {error.strerror}.") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            yield prefix + entry.name, False
        elif not entry.is_dir():
            yield prefix + entry.name, _is_photo(entry)
        elif (real := os.path.realpath(entry.path)) not in ancestors:  # Links can form a loop.
            yield from _walk(entry.path, f"{prefix}{entry.name}/", (*ancestors, real))


def has_photo_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in PHOTO_SUFFIXES


def _is_photo(entry: os.DirEntry[str]) -> bool:
    if not entry.is_file():  # A broken link is reported; a pipe would never end.
        return entry.is_symlink() and has_photo_suffix(entry.name)
    if has_photo_suffix(entry.name):
        return True
    try:
        with Path(entry.path).open("rb") as file:
            start = file.read(16)
    except OSError:
        return False
    # Ordinary text can begin with the two letters that mark BMP and PPM.
    return start[:1] not in (b"B", b"P") and opener_for(start) is not None


def expand_folders(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """`paths`, with each folder replaced by the photos under it."""
    files = []
    for path in paths:
        if not Path(path).is_dir():
            files.append(os.fspath(path))
        elif names := list_photos(Path(path)).photos:
            files += [str(Path(path, name)) for name in names]
        else:
            raise DataError(f"{path} holds no photos.")
    return files
