"""Photos with their objects' boxes, in pixels of the upright photo."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.source import Encoded, Example, Shard, Source
from keras_deepconv.detection import boxes
from keras_deepconv.detection.formats.annotations import Annotation
from keras_deepconv.errors import DataError, ImageError, some_of, warn
from keras_deepconv.images.reading import Photo
from keras_deepconv.images.resizing import Size
from keras_deepconv.labels import Classes

_Header = tuple[Size, int]  # A photo's upright size, and its EXIF orientation.
MOST_OBJECTS = 2000  # In one photo. A crowded shop shelf has 700.
_SLACK = 1.0  # Pixels. VOC counts from 1, and some tools from 0.


@dataclass(frozen=True)
class Objects:
    """The objects in one photo. `labels` is an array of class names."""

    boxes: np.ndarray
    labels: np.ndarray
    difficult: np.ndarray

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, chosen: np.ndarray) -> "Objects":
        return Objects(self.boxes[chosen], self.labels[chosen], self.difficult[chosen])

    @property
    def clear(self) -> "Objects":
        return self[~self.difficult]


@dataclass(frozen=True)
class BadBox:
    """A box that is "empty" or "outside" its photo and so left out, or "cut" to the photo."""

    file: str
    label: str
    box: list[float]
    problem: str


class BoxSource(Source):
    """Holds each annotation against its photo. Call `keep` before using it."""

    is_multi_label = True

    def __init__(self, photos: Source, annotations: Mapping[str, Annotation]) -> None:
        self._photos, self.location = photos, photos.location
        self.class_names = sorted({mark.label for a in annotations.values() for mark in a.marks})
        self.bad_boxes: list[BadBox] = []
        self._objects: dict[str, Objects] = {}
        headers = _read_headers(photos)
        marked_as_stored = _are_marked_as_stored(annotations, headers)
        resized = []
        for name, annotation in annotations.items():
            objects = _as_marked(annotation)
            if len(objects) > MOST_OBJECTS:
                raise DataError(f"{name} is past the limit of {MOST_OBJECTS} objects a photo.")
            if header := headers.get(name):  # The scan reports the others.
                placed, is_resized = _placed(objects, annotation, header, marked_as_stored, name)
                resized += [name] * is_resized
                objects = self._checked(placed, objects, header[0], name)
            self._objects[name] = objects
        if resized:
            warn(f"Scaled the boxes of {len(resized)} resized photo(s): {some_of(resized)}.")

    def keep(self, classes: Sequence[str] | None, background: bool) -> "BoxSource":
        """Narrows it to `classes`, or to all, and names the boxes among them that do not fit.

        Args:
            background: Whether photos with no such object stay.
        """
        if classes is not None:
            names = [classes] if isinstance(classes, str) else classes
            indices = Classes.named(self.class_names).indices_of(names, owner=self.location)
            self.class_names = [self.class_names[index] for index in sorted(set(indices))]
        kept = {n: o[np.isin(o.labels, self.class_names)] for n, o in self._objects.items()}
        self._objects = {name: o for name, o in kept.items() if background or len(o.clear)}
        self.bad_boxes = [box for box in self.bad_boxes if box.label in self.class_names]
        self._report(len(kept) - len(self._objects))
        return self

    def objects_of(self, example: Example) -> Objects:
        return self._objects[example.name]

    def labels_of(self, example: Example) -> dict[str, bool]:
        return dict.fromkeys(self.objects_of(example).clear.labels.tolist(), True)

    def fingerprint(self) -> str:
        """Changes with any box."""
        digest = hashlib.sha256()
        for name, objects in sorted(self._objects.items()):
            rows = [array.tolist() for array in vars(objects).values()]
            digest.update(f"{name!a} {rows!a}\n".encode())
        return digest.hexdigest()[:12]

    def __len__(self) -> int:
        return len(self._objects)

    def given_splits(self) -> set[str]:
        return self._photos.given_splits()

    def items(self, split: str | None = None) -> Iterator[tuple[Example, Encoded]]:
        for example, encoded in self._photos.items(split):
            if example.name in self._objects:
                label = " + ".join(sorted(self.labels_of(example)))
                yield dataclasses.replace(example, label=label), encoded

    def read(self, examples: Sequence[Example]) -> Iterator[tuple[Example, Encoded]]:
        return self._photos.read(examples)

    def shuffled(
        self, examples: Sequence[Example], random: np.random.Generator, shard: Shard
    ) -> Iterator[tuple[Example, Encoded]]:
        return self._photos.shuffled(examples, random, shard)

    def _checked(self, placed: Objects, marked: Objects, size: Size, name: str) -> Objects:
        inside = boxes.intersection(placed.boxes, boxes.whole(size))
        is_cut = np.abs(inside - placed.boxes).max(1, initial=0) > _SLACK
        is_lost = boxes.areas(inside) == 0
        problems = np.select(
            [boxes.areas(marked.boxes) == 0, is_lost, is_cut], ["empty", "outside", "cut"], ""
        )
        self.bad_boxes += [
            BadBox(name, str(label), box.tolist(), str(problem))
            for label, box, problem in zip(marked.labels, marked.boxes, problems, strict=True)
            if problem
        ]
        return dataclasses.replace(placed, boxes=inside)[~is_lost]

    def _report(self, without: int) -> None:
        for problem, text in (
            ("empty", "Left out {} empty box(es)"),
            ("outside", "Left out {} box(es) outside their photo"),
            ("cut", "Cut {} box(es) at the edge of their photo"),
        ):
            bad = [box for box in self.bad_boxes if box.problem == problem]
            if names := [f"{b.file}: {b.label} {','.join(f'{n:g}' for n in b.box)}" for b in bad]:
                warn(f"{text.format(len(names))}: {some_of(names)}.")
        if not any(map(len, self._objects.values())):
            raise DataError(f"{self.location} has no usable box.")
        if without:
            warn(f"Left out {without} photo(s) of {self.location} with nothing to localise.")


def _read_headers(photos: Source) -> dict[str, _Header]:
    def read(item: tuple[Example, Encoded]) -> tuple[str, _Header | None]:
        try:
            photo = Photo(item[1], item[0].name)
        except ImageError:
            return item[0].name, None
        return photo.name, (photo.size, photo.orientation)

    found = progress_bar(map_ahead(read, photos.items(), 32), "Placing boxes", len(photos) or None)
    return {name: header for name, header in found if header}


def _as_marked(annotation: Annotation) -> Objects:
    marks = annotation.marks
    return Objects(
        np.array([mark.corners for mark in marks], np.float32).reshape(-1, 4),
        np.array([mark.label for mark in marks], str),
        np.array([mark.difficult for mark in marks], bool),
    )


def _has_shape(stated: tuple[float, float], size: Size) -> bool:
    return abs(stated[0] * size[1] / (stated[1] * size[0]) - 1) < 0.02


def _shows_stored_frame(annotation: Annotation, header: _Header) -> bool | None:
    """Whether the boxes were marked before the EXIF turn; None where nothing tells."""
    size, orientation = header
    if orientation <= 4:
        return None
    reach = _as_marked(annotation).boxes[:, 2:].max(0, initial=0) - _SLACK
    as_upright, as_stored = (
        _has_shape(annotation.size, frame) if annotation.size else all(reach <= frame)
        for frame in (size, size[::-1])
    )
    return None if as_upright == as_stored else as_stored


def _are_marked_as_stored(
    annotations: Mapping[str, Annotation], headers: Mapping[str, _Header]
) -> bool:
    """Some labelling tools ignore EXIF. The photos that tell decide for those that cannot."""
    shown = [_shows_stored_frame(a, headers[n]) for n, a in annotations.items() if n in headers]
    as_stored = shown.count(True) > shown.count(False)
    if as_stored:
        warn(
            "The boxes were marked on photos before their EXIF rotation, and are turned with them."
        )
    return as_stored


def _placed(
    objects: Objects, annotation: Annotation, header: _Header, usually_stored: bool, name: str
) -> tuple[Objects, bool]:
    """`objects` on the upright photo, and whether that has been resized since they were marked."""
    size, orientation = header
    shown = _shows_stored_frame(annotation, header)
    if not (usually_stored if shown is None else shown):
        orientation = 1
    frame = size[::-1] if orientation > 4 else size
    marked_on = (1, 1) if annotation.in_fractions else annotation.size or frame
    if marked_on == frame and orientation == 1:
        return objects, False
    if not annotation.in_fractions and not _has_shape(marked_on, frame):
        raise DataError(
            f"{name} is {frame[0]}x{frame[1]}, and its boxes were marked on a picture of "
            f"{marked_on[0]:g}x{marked_on[1]:g}; correct the stated size, or remove it."
        )
    fractions = boxes.upright(
        objects.boxes / np.array([*marked_on, *marked_on], np.float32), orientation
    )
    placed = dataclasses.replace(objects, boxes=boxes.from_window(fractions, boxes.whole(size)))
    return placed, not annotation.in_fractions and marked_on != frame
