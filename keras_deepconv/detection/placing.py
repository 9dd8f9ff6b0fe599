"""Converts annotated corners to pixels of the upright photo, whatever its size and rotation."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.source import Encoded, Example, Source
from keras_deepconv.detection import boxes
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.errors import DataError, ImageError, some_of, warn
from keras_deepconv.images.reading import Photo
from keras_deepconv.images.resizing import Size

Header = tuple[Size, int]  # A photo's upright size, and its EXIF orientation.
SLACK = 1.0  # In pixels. VOC counts from 1, and some tools count from 0.
_JPEG_HEADER_BYTES = 2**17  # Enough for nearly every JPEG's metadata.


def read_headers(photos: Source) -> dict[str, Header]:
    """The header of each readable photo. The scan reports the other photos later."""

    def read(item: tuple[Example, Encoded]) -> tuple[str, Header | None]:
        example, encoded = item
        attempts = [encoded]
        if isinstance(encoded, str) and (start := _start_of_jpeg(encoded)):
            attempts.insert(0, start)
        for attempt in attempts:
            try:
                photo = Photo(attempt, example.name)
            except ImageError:
                continue
            return example.name, (photo.size, photo.orientation)
        return example.name, None

    found = progress_bar(map_ahead(read, photos.items(), 64), "Placing boxes", len(photos) or None)
    return {name: header for name, header in found if header}


def place(
    corners: np.ndarray,
    owners: np.ndarray,
    annotations: Mapping[str, Annotation],
    headers: Mapping[str, Header],
) -> np.ndarray:
    """`corners` in pixels of their upright photos.

    Args:
        corners: Every box of the data set, as annotated.
        owners: For each box, the position of its photo in `annotations`.
        annotations: By photo name.
        headers: By photo name. Boxes on a photo without one stay as they are.
    """
    usually_unrotated = _are_usually_unrotated(annotations, headers)
    # For each photo: the size that was annotated, its upright size, and the turn between them.
    # A turn of 0 means that the boxes need no change.
    frames = np.zeros((len(annotations), 5), np.float32)
    resized, misshapen = [], []
    for index, (name, annotation) in enumerate(annotations.items()):
        if name not in headers:
            continue
        size, orientation = headers[name]
        is_unrotated = _is_unrotated(annotation, headers[name])
        if not (usually_unrotated if is_unrotated is None else is_unrotated):
            orientation = 1
        shown = size[::-1] if orientation > 4 else size
        annotated = (1, 1) if annotation.in_fractions else annotation.size or shown
        if not annotation.in_fractions and annotated != shown:
            if _has_shape(annotated, shown):
                resized.append(name)
            elif annotation.labels:
                misshapen.append((name, shown, annotated))
        if annotated != shown or orientation != 1:
            frames[index] = (*annotated, *size, orientation)
    if misshapen:
        raise _shape_error(misshapen)
    if resized:
        warn(f"Scaled the boxes of {len(resized)} resized photo(s): {some_of(resized)}.")

    placed, turns = corners.copy(), frames[owners, 4]
    for orientation in np.unique(turns[turns > 0]):
        chosen = turns == orientation
        frame = frames[owners[chosen]]
        fractions = boxes.upright(corners[chosen] / np.tile(frame[:, :2], 2), int(orientation))
        placed[chosen] = fractions * np.tile(frame[:, 2:4], 2)
    return placed


def _start_of_jpeg(path: str) -> bytes | None:
    """Reading only this much of each file makes a large data set open many times faster."""
    try:
        with Path(path).open("rb", buffering=0) as file:
            start = file.read(_JPEG_HEADER_BYTES)
    except (OSError, ValueError):
        return None
    return start if start.startswith(b"\xff\xd8") else None


def _has_shape(stated: tuple[float, float], size: Size) -> bool:
    return abs(stated[0] * size[1] / (stated[1] * size[0]) - 1) < 0.02


def _is_unrotated(annotation: Annotation, header: Header) -> bool | None:
    """Whether the boxes were drawn before the photo's EXIF rotation; None if nothing shows it."""
    size, orientation = header
    if orientation <= 4:
        return None
    if annotation.size:
        fits_upright = _has_shape(annotation.size, size)
        fits_unrotated = _has_shape(annotation.size, size[::-1])
    else:
        reach = np.array(annotation.corners, np.float32).reshape(-1, 2).max(0, initial=0) - SLACK
        fits_upright, fits_unrotated = all(reach <= size), all(reach <= size[::-1])
    return None if fits_upright == fits_unrotated else fits_unrotated


def _are_usually_unrotated(
    annotations: Mapping[str, Annotation], headers: Mapping[str, Header]
) -> bool:
    """Whether the labelling tool ignored EXIF rotation.

    Some boxes fit only the upright or only the unrotated photo. Those decide for the photos whose
    boxes fit both.
    """
    votes = [
        _is_unrotated(one, headers[name]) for name, one in annotations.items() if name in headers
    ]
    if True in votes:
        log.info("The labelling tool ignored EXIF rotation, so boxes are rotated with the photos.")
    return votes.count(True) > votes.count(False)


def _shape_error(misshapen: list[tuple[str, Size, tuple[float, float]]]) -> DataError:
    name, shown, annotated = misshapen[0]
    message = (
        f"{name} is {shown[0]}x{shown[1]}, and its boxes were marked on a picture of "
        f"{annotated[0]:g}x{annotated[1]:g}; correct the stated size, or remove it."
    )
    if others := [name for name, _, _ in misshapen[1:]]:
        message += f" The same holds for {some_of(others)}."
    return DataError(message)
