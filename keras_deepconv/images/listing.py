"""Finding the photos in a folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from keras_deepconv._util.files import Location, local_path
from keras_deepconv._util.outputs import written_by_us
from keras_deepconv.errors import DataError
from keras_deepconv.images.reading import RAW_SUFFIXES, opener_for

# Files with these endings are meant as photos, so one that cannot be read is reported.
PHOTO_SUFFIXES = RAW_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".avif"),
    *(".ppm", ".pgm", ".heic", ".heif", ".jxl", ".jp2", ".psd"),
}
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__")


@dataclass
class Listing:
    """The files under a folder, named relative to it, with "/" between the parts.

    Attributes:
        photos: The photos.
        ignored: Everything else: hidden files, results of this package, and `documents`.
        documents: The user's visible files that are not photos. Some may hold labels.
    """

    photos: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)


def list_photos(folder: Path) -> Listing:
    """Lists everything under `folder` in sorted order, following links."""
    listing = Listing()
    _add_folder(listing, str(folder), "", (os.path.realpath(folder),))
    return listing


def _add_folder(listing: Listing, folder: str, prefix: str, ancestors: tuple[str, ...]) -> None:
    try:
        entries, skipped = visible_entries(folder)
    except OSError as error:
        raise DataError(f"Cannot list {folder}: {error.strerror}.") from error
    listing.ignored += [prefix + name for name in skipped]
    for entry in entries:
        name = prefix + entry.name
        if entry.is_dir():
            real = os.path.realpath(entry.path)
            if real not in ancestors:  # Links can form a loop.
                _add_folder(listing, entry.path, f"{name}/", (*ancestors, real))
        elif _is_photo(entry):
            listing.photos.append(name)
        else:
            listing.ignored.append(name)
            if entry.is_file():
                listing.documents.append(name)


def visible_entries(folder: Location) -> tuple[list[os.DirEntry[str]], list[str]]:
    """The sorted entries of `folder` that may be data, and the names of the other entries.

    The others are hidden files, folders that an operating system adds, and our own results.
    """
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    ours = written_by_us(Path(folder), [entry.name for entry in entries])
    visible, skipped = [], []
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS or entry.name in ours:
            skipped.append(entry.name)
        else:
            visible.append(entry)
    return visible, skipped


def has_photo_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in PHOTO_SUFFIXES


def _is_photo(entry: os.DirEntry[str]) -> bool:
    if not entry.is_file():  # Keep a broken link, to report it. Reading a pipe would hang.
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


def expand_folders(paths: Iterable[Location]) -> list[str]:
    """Returns `paths` with `~` expanded, and with each folder replaced by the photos under it."""
    files = []
    for given in paths:
        path = local_path(given, "photos")
        if not path.is_dir():
            # Results name a photo as the user typed it, and `Path` would drop a leading "./".
            files.append(os.path.expanduser(given))  # noqa: PTH111
        elif names := list_photos(path).photos:
            files += [str(path / name) for name in names]
        else:
            raise DataError(f"{given} holds no photos.")
    return files
