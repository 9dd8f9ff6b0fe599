"""Photos with their objects' boxes, in pixels of the upright photo."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from keras_deepconv.data.source import Encoded, Example, Shard, Source, joined_labels
from keras_deepconv.detection import boxes, placing
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.errors import DataError, some_of, warn
from keras_deepconv.labels import Classes

MOST_OBJECTS = 2000  # In one photo. A crowded shop shelf has 700.
_LARGEST_COORDINATE = 1e9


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
        """Those that are not marked as difficult."""
        return self[~self.difficult]


@dataclass(frozen=True)
class BadBox:
    """A box that does not fit its photo.

    Attributes:
        problem: "empty" or "outside" for a box that is left out, "cut" for one that is cut at the
            photo's edge.
    """

    file: str
    label: str
    box: list[float]
    problem: str


class BoxSource(Source):
    """Checks each annotation against its photo. Call `keep` before using it.

    Attributes:
        bad_boxes: The boxes that were left out or cut.
        incomplete: The photos that `keep` left out because one of their boxes is unusable.
    """

    is_multi_label = True

    def __init__(self, photos: Source, annotations: Mapping[str, Annotation]) -> None:
        self._photos, self.location = photos, photos.location
        self.layout, self.split_origin = photos.layout, photos.split_origin
        self.ignored, self.unlabelled = photos.ignored, photos.unlabelled
        self.incomplete: list[str] = []
        self._names = list(annotations)
        self._positions = {name: index for index, name in enumerate(self._names)}

        # All boxes share flat arrays, ordered by photo. `_owners` holds each box's photo.
        each = annotations.values()
        self._owners = np.repeat(np.arange(len(each)), self._counts(annotations))
        self.class_names = sorted({label for one in each for label in one.labels})
        self._all_classes = np.array(self.class_names, str)
        indices = {name: index for index, name in enumerate(self.class_names)}
        labels = itertools.chain.from_iterable(one.labels for one in each)
        self._classes = np.fromiter(map(indices.__getitem__, labels), np.int32)
        flags = itertools.chain.from_iterable(one.difficult for one in each)
        self._difficult = np.fromiter(flags, bool)

        headers = placing.read_headers(photos)
        annotated = self._ordered_corners(annotations)
        self._boxes = placing.place(annotated, self._owners, annotations, headers)
        self.bad_boxes = self._fit_to_photos(annotated, headers)

    def keep(self, classes: Sequence[str] | None, background: bool) -> "BoxSource":
        """Keeps only the objects of some classes, and reports their bad boxes.

        Args:
            classes: The classes to keep; None for all.
            background: True for a detector, to which everything outside the boxes is background.
                Photos without objects then stay, and photos with a rejected box are left out.
        """
        if classes is not None:
            names = [classes] if isinstance(classes, str) else classes
            indices = Classes.named(self.class_names).indices_of(names, owner=self.location)
            self.class_names = [self.class_names[index] for index in sorted(set(indices))]
        self._select(np.isin(self._all_classes, self.class_names)[self._classes])
        kept = set(self.class_names)
        self.bad_boxes = [box for box in self.bad_boxes if box.label in kept]
        self._report_bad_boxes()
        if not len(self._boxes):
            raise DataError(f"{self.location} has no usable box.")
        if background:
            self._leave_out_incomplete_photos()
        else:
            self._leave_out_empty_photos()
        return self

    def objects_of(self, example: Example) -> Objects:
        return self._objects_at(self._positions[example.name])

    def labels_of(self, example: Example) -> dict[str, bool]:
        rows = self._rows(self._positions[example.name])
        clear = self._classes[rows][~self._difficult[rows]]
        return dict.fromkeys(self._all_classes[clear].tolist(), True)

    def fingerprint(self) -> str:
        """Changes with any box. Runs store it, so the way it is computed must not change."""
        digest = hashlib.sha256()
        for name, position in sorted(self._positions.items()):
            objects = self._objects_at(position)
            rows = [objects.boxes.tolist(), objects.labels.tolist(), objects.difficult.tolist()]
            digest.update(f"{name!a} {rows!a}\n".encode())
        return digest.hexdigest()[:12]

    def __len__(self) -> int:
        return len(self._positions)

    def given_splits(self) -> set[str]:
        return self._photos.given_splits()

    def items(self, split: str | None = None) -> Iterator[tuple[Example, Encoded]]:
        for example, encoded in self._photos.items(split):
            if example.name in self._positions:
                label = joined_labels(self.labels_of(example))
                yield dataclasses.replace(example, label=label), encoded

    def read(self, examples: Sequence[Example]) -> Iterator[tuple[Example, Encoded]]:
        return self._photos.read(examples)

    def shuffled(
        self, examples: Sequence[Example], random: np.random.Generator, shard: Shard
    ) -> Iterator[tuple[Example, Encoded]]:
        return self._photos.shuffled(examples, random, shard)

    def _counts(self, annotations: Mapping[str, Annotation]) -> np.ndarray:
        counts = np.array([len(annotation.labels) for annotation in annotations.values()], int)
        if counts.max(initial=0) > MOST_OBJECTS:
            name = self._names[counts.argmax()]
            raise DataError(f"{name} is past the limit of {MOST_OBJECTS} objects a photo.")
        return counts

    def _ordered_corners(self, annotations: Mapping[str, Annotation]) -> np.ndarray:
        """Every box as annotated. One that was dragged from another corner is put in order."""
        content = b"".join(annotation.corners for annotation in annotations.values())
        given = np.frombuffer(content, np.float64).reshape(-1, 4)
        is_number = (np.abs(given) < _LARGEST_COORDINATE).all(1)
        if not is_number.all():
            name, box = self._names[self._owners[is_number.argmin()]], given[is_number.argmin()]
            raise DataError(f"{name} has a box that is not in pixels: {box.tolist()}.")
        corners = given.astype(np.float32)
        is_swapped = (corners[:, :2] > corners[:, 2:]).any(1)
        if is_swapped.any():
            corners[is_swapped] = boxes.in_order(corners[is_swapped])
            names = [self._names[owner] for owner in np.unique(self._owners[is_swapped])]
            warn(
                f"Put the swapped corners of {is_swapped.sum()} box(es) in order: {some_of(names)}."
            )
        return corners

    def _fit_to_photos(
        self, annotated: np.ndarray, headers: Mapping[str, placing.Header]
    ) -> list[BadBox]:
        """Cuts the boxes to their photos and drops those of which nothing remains."""
        sizes = [headers[name][0] if name in headers else (0, 0) for name in self._names]
        frames = np.pad(np.array(sizes, np.float32).reshape(-1, 2), ((0, 0), (2, 0)))[self._owners]
        is_readable = frames[:, 2] > 0
        inside = np.where(
            is_readable[:, None], boxes.intersection(self._boxes, frames), self._boxes
        )
        is_cut = np.abs(inside - self._boxes).max(1, initial=0) > placing.SLACK
        is_lost = is_readable & (boxes.areas(inside) == 0)
        bad_boxes = []
        for row in np.flatnonzero(is_lost | is_cut):
            problem = "cut"
            if is_lost[row]:
                problem = "outside" if boxes.areas(annotated[row]) else "empty"
            name, label = self._names[self._owners[row]], self.class_names[self._classes[row]]
            bad_boxes.append(BadBox(name, label, annotated[row].tolist(), problem))
        self._boxes = inside
        self._select(~is_lost)
        return bad_boxes

    def _select(self, is_kept: np.ndarray) -> None:
        self._boxes, self._classes = self._boxes[is_kept], self._classes[is_kept]
        self._difficult, self._owners = self._difficult[is_kept], self._owners[is_kept]
        self._starts = np.searchsorted(self._owners, np.arange(len(self._names) + 1)).tolist()

    def _rows(self, position: int) -> slice:
        return slice(self._starts[position], self._starts[position + 1])

    def _objects_at(self, position: int) -> Objects:
        rows = self._rows(position)
        labels = self._all_classes[self._classes[rows]]
        return Objects(self._boxes[rows], labels, self._difficult[rows])

    def _report_bad_boxes(self) -> None:
        for problem, text in (
            ("empty", "Left out {} empty box(es)"),
            ("outside", "Left out {} box(es) outside their photo"),
            ("cut", "Cut {} box(es) at the edge of their photo"),
        ):
            bad = [box for box in self.bad_boxes if box.problem == problem]
            if names := [f"{b.file}: {b.label} {','.join(f'{n:g}' for n in b.box)}" for b in bad]:
                warn(f"{text.format(len(names))}: {some_of(names)}.")

    def _leave_out_incomplete_photos(self) -> None:
        """A rejected box may stand for a real object, which must not be learnt as background."""
        names = {
            box.file
            for box in self.bad_boxes
            if box.problem != "cut"
            and box.file in self._positions
            and not self._is_stray_click(box)
        }
        for name in names:
            del self._positions[name]
        self.incomplete += sorted(names)
        if names:
            warn(
                f"Left out {len(names)} photo(s) with a rejected box, so that its object is not "
                f"taken for background: {some_of(sorted(names))}."
            )
        if not self._positions:
            raise DataError(f"Every photo of {self.location} has a box that cannot be used.")

    def _is_stray_click(self, bad: BadBox) -> bool:
        """Whether it is a single point among proper boxes, as a click without a drag leaves."""
        left, top, right, bottom = bad.box
        # Four zeros are no click: converters write them for a box that they have lost.
        is_click = left == right and top == bottom and any(bad.box)
        return is_click and len(self._objects_at(self._positions[bad.file])) > 0

    def _leave_out_empty_photos(self) -> None:
        with_objects = set(self._owners[~self._difficult].tolist())
        before = len(self._positions)
        self._positions = {n: i for n, i in self._positions.items() if i in with_objects}
        if left_out := before - len(self._positions):
            warn(f"Left out {left_out} photo(s) of {self.location} with nothing to localise.")
