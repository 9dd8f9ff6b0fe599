"""One box for each of a photo's best classes (Simonyan & Zisserman 2014, appendix A)."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from keras import layers

from keras_deepconv._util.parallel import chunks, map_ahead
from keras_deepconv.detection import boxes, regions
from keras_deepconv.detection.inference import placement
from keras_deepconv.detection.inference.findings import BoxFinder, Findings, Item, window_runtime
from keras_deepconv.detection.models import BoxModel
from keras_deepconv.errors import ImageError, UsageError, require_choice, require_count
from keras_deepconv.images.reading import Photo
from keras_deepconv.images.resizing import Size
from keras_deepconv.inference.averaging import mean_of
from keras_deepconv.inference.ranking import ranking
from keras_deepconv.inference.runtimes.tensorflow_functions import (
    Function,
    for_this_device,
    on_any_size,
    traced,
)
from keras_deepconv.layers import ChannelSlice
from keras_deepconv.passes.dense import stride_and_reach
from keras_deepconv.protocols import decode_for, find_protocol, take_whole

SINGLE_VIEWS = ("whole", "center")
PROTOCOLS = (*SINGLE_VIEWS, "dense", "dense_multiscale")
_AT_ONCE = 32
# The most windows of one class that are merged. The time grows with the cube of their number.
_MOST_MERGED = 400

_Votes = tuple[np.ndarray, np.ndarray]  # Boxes (windows, classes, 4), and their scores.


class BoxLocator(BoxFinder):
    """Runs localisers. The boxes of all views and models are merged into one for each class."""

    def __init__(
        self,
        models: Sequence[BoxModel],
        protocol: str | None = None,
        scales: Sequence[int] | None = None,
        precision: str = "float32",
        top_k: int = 5,
    ) -> None:
        super().__init__(models, precision)
        self.protocol, self._top_k = protocol or models[0].provenance["protocol"], top_k
        require_choice("protocol", self.protocol, PROTOCOLS)
        require_count("top_k", top_k)
        self._is_dense = self.protocol not in SINGLE_VIEWS
        if scales is not None and not self._is_dense:
            raise UsageError("A localiser takes `scales` only with a dense protocol.")
        kind = _DenseViews if self._is_dense else _SingleView
        self._members = [kind(model, self.protocol, scales, precision) for model in models]

    def find(self, items: Iterable[Item]) -> Iterator[tuple[Any, Findings | ImageError]]:
        size = 1 if self._is_dense else _AT_ONCE
        for group in chunks(map_ahead(self._prepare, items, min(size, 8)), size):
            good = [views for _, views in group if not isinstance(views, ImageError)]
            votes = [
                member.votes([(photo_size, views[index]) for photo_size, views in good])
                for index, member in enumerate(self._members)
            ]
            by_photo = zip(*votes, strict=True)
            for tag, prepared in group:
                if isinstance(prepared, ImageError):
                    yield tag, prepared
                else:
                    photo_size, _ = prepared
                    yield tag, self._decide(next(by_photo), photo_size)

    def _prepare(self, item: Item) -> tuple[Any, Any]:
        tag, source, name = item
        try:
            photo = Photo(source, name)
            image = decode_for(photo, max(member.short_side for member in self._members))
            return tag, (photo.size, [member.views(image, photo) for member in self._members])
        except ImageError as error:
            return tag, error.with_traceback(None)

    def _decide(self, votes: Sequence[_Votes], size: Size) -> Findings:
        """Pools every network's boxes, and keeps each class's strongest after merging."""
        ordered = [
            (found[:, order], scores[:, order])
            for (found, scores), order in zip(votes, self.orders, strict=True)
        ]
        probabilities = mean_of([scores.mean(0) for _, scores in ordered])
        found, scores = (np.concatenate(arrays) for arrays in zip(*ordered, strict=True))
        found = boxes.intersection(found, boxes.whole(size))
        classes, best = ranking(probabilities)[: self._top_k], []
        for index in classes:
            strongest = ranking(scores[:, index])[:_MOST_MERGED]
            merged, confidence = boxes.merge(found[strongest, index], scores[strongest, index])
            best.append(merged[confidence.argmax()])
        return Findings(np.array(best), probabilities[classes], classes)


class _SingleView:
    """Runs one localiser on one window of each photo: all of the photo, or its centre crop."""

    def __init__(self, model: BoxModel, protocol: str, scales: Any, precision: str) -> None:
        self._model, self._is_whole = model, protocol == "whole"
        self._runtime = window_runtime(model, model.on_pictures(), precision)
        self.short_side = single_view_side(model, protocol)

    def views(self, image: Any, photo: Photo) -> np.ndarray:
        side = self._model.side
        return regions.warp(image, photo.size, self._window(photo.size), (side, side))

    def votes(self, photos: Sequence[tuple[Size, np.ndarray]]) -> list[_Votes]:
        if not photos:
            return []
        rows = self._runtime.run_crops(np.stack([picture for _, picture in photos]))
        return [
            (placement.in_window(answers, self._window(size)), answers[..., 4])
            for (size, _), answers in zip(photos, rows[:, None], strict=True)
        ]

    def _window(self, size: Size) -> np.ndarray:
        if self._is_whole:
            return boxes.whole(size)
        return regions.center_window(size, self._model.side, self._model.scale)


def single_view_side(model: BoxModel, protocol: str) -> int:
    """The short side to which a photo is resized for the `whole` or the `center` view."""
    center = find_protocol("center").for_scale(model.scale)
    return model.side if protocol == "whole" else center.short_sides(model.side)[0]


class _DenseViews:
    """Runs the convolutions over the whole photo, and the rest on each window of their map."""

    def __init__(self, model: BoxModel, protocol: str, scales: Any, precision: str) -> None:
        self._side, self._precision = model.side, precision
        self._protocol = find_protocol(protocol, scales).for_scale(model.scale)
        if not model.provenance["flip"]:
            self._protocol = dataclasses.replace(self._protocol, mirror=False)
        self.short_side = max(self._protocol.short_sides(model.side))
        graph = model.on_pictures()
        ends = (layers.Flatten, ChannelSlice)
        last_map = next(step for step in graph.steps if isinstance(step.layer, ends)).inputs[0]
        self._trunk, self._head = graph.up_to(last_map), graph.after(last_map)
        self._stride = stride_and_reach(self._trunk)[0]

    @functools.cached_property
    def _functions(self) -> tuple[Function, Function]:
        trunk, head = (for_this_device(g, self._precision) for g in (self._trunk, self._head))
        return on_any_size(trunk), traced(head, "float32")

    def views(self, image: Any, photo: Photo) -> list[np.ndarray]:
        return take_whole(image, photo, self._protocol, self._side)

    def votes(self, photos: Sequence[tuple[Size, list[np.ndarray]]]) -> list[_Votes]:
        return [self._of_photo(size, scales) for size, scales in photos]

    def _of_photo(self, size: Size, scales: Sequence[np.ndarray]) -> _Votes:
        found, scores = [], []
        trunk, _ = self._functions
        for images in scales:
            height, width = images.shape[1:3]
            for is_mirror, features in zip((False, True), trunk(images), strict=False):
                corners, rows = self._slide(features)
                windows = np.hstack([corners, corners + self._side])[:, None]
                pixels = placement.in_window(rows, windows)
                fractions = boxes.to_window(pixels, boxes.whole((width, height)))
                fractions = boxes.mirrored(fractions) if is_mirror else fractions
                found.append(boxes.from_window(fractions, boxes.whole(size)))
                scores.append(rows[..., 4])
        return np.concatenate(found), np.concatenate(scores)

    def _slide(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each window's top left corner in pixels, and the head's answer to it."""
        _, head = self._functions
        cells = self._head.input_shape[0]
        places = list(np.ndindex(len(features) - cells + 1, features.shape[1] - cells + 1))
        rows = [
            head(np.stack([features[y : y + cells, x : x + cells] for y, x in some]))
            for some in chunks(places, _AT_ONCE)
        ]
        return np.array(places, np.float32)[:, ::-1] * self._stride, np.concatenate(rows)
