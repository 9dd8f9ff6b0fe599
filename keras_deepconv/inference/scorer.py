"""Photos to probabilities under a protocol, averaged over one or more models.

Each photo is decoded once, on a thread, while the models run on earlier photos. Crops fill
batches across photos.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv.errors import ImageError, UsageError, require_count
from keras_deepconv.images.reading import Photo, PhotoInput
from keras_deepconv.inference import averaging
from keras_deepconv.inference.averaging import class_order
from keras_deepconv.inference.runtimes.runtime import Runtime
from keras_deepconv.models.thresholds import thresholds_of
from keras_deepconv.protocols import (
    Protocol,
    decode_for,
    protocol_for,
    reported_protocol,
    take_crops,
    take_whole,
)

Tag = TypeVar("Tag")
_Views = tuple[list[np.ndarray], list[np.ndarray]]  # Crops, and a batch for each dense scale.


@dataclass
class _Answers:
    """What one model has said about one photo so far."""

    crop_count: int
    dense: np.ndarray | None
    crop_rows: list[np.ndarray] = field(default_factory=list)

    def average(self) -> np.ndarray:
        kinds = [] if self.dense is None else [self.dense]
        if self.crop_rows:
            kinds.append(averaging.over_crops(np, np.array(self.crop_rows)))
        return averaging.mean_of(kinds)


@dataclass
class _Member:
    """One model during one call of `score`, with the crops that wait for its next batch."""

    runtime: Runtime
    protocol: Protocol
    batch_size: int
    queue: list[tuple[np.ndarray, _Answers]] = field(default_factory=list)

    def add(self, views: _Views) -> _Answers:
        crops, wholes = views
        answers = _Answers(len(crops), self.runtime.run_dense(wholes) if wholes else None)
        for crop in crops:
            self.queue.append((crop, answers))
            if len(self.queue) == self.batch_size:
                self.flush()
        return answers

    def flush(self) -> None:
        if not self.queue:
            return
        crops, owners = zip(*self.queue, strict=True)
        self.queue.clear()
        for row, answers in zip(self.runtime.run_crops(np.stack(crops)), owners, strict=True):
            answers.crop_rows.append(row)


class Scorer:
    """Runs one model or an ensemble on photos. Several threads can share it.

    Attributes:
        classes: The first model's, which give the order of every answer.
        thresholds: One for each class if the models are multi-label, and otherwise None.
    """

    def __init__(
        self, runtimes: Sequence[Runtime], protocol: Protocol, batch_size: int | None = None
    ) -> None:
        self.runtimes, self._batch_size = runtimes, batch_size
        first = runtimes[0]
        self.classes = first.classes
        self._protocols = [
            protocol_for(r.name, r.own_protocol, r.scale, protocol) for r in runtimes
        ]
        self.protocol = reported_protocol(self._protocols, protocol)
        self._orders = [
            class_order(first.classes, other.classes, (first.name, other.name))
            for other in runtimes
        ]
        self.thresholds = thresholds_of([r.provenance for r in runtimes], self.classes.ids)
        for runtime, its_protocol in zip(runtimes, self._protocols, strict=True):
            runtime.require_protocol(its_protocol)
        if batch_size is not None:
            require_count("batch_size", batch_size)
            if not any(one.crops for one in self._protocols):
                raise UsageError(
                    f"`batch_size` has no effect with the protocol {self.protocol.name!r}, which "
                    "runs one whole photo at a time. Drop it."
                )

    def score(
        self, photos: Iterable[tuple[Tag, PhotoInput | ImageError, str]]
    ) -> Iterator[tuple[Tag, np.ndarray | ImageError]]:
        """For each `(tag, photo, name)`, in order, its probabilities or why it has none."""
        members = [
            _Member(r, protocol, min(self._batch_size or r.batch_size, r.largest_batch))
            for r, protocol in zip(self.runtimes, self._protocols, strict=True)
        ]
        waiting: deque[tuple[Tag, list[_Answers] | ImageError]] = deque()
        prepared = map_ahead(
            lambda item: (item[0], _views(item[1], item[2], members)),
            photos,
            chunk_size=8 if self.protocol.view_count == 1 else 1,
        )
        for tag, views in prepared:
            if isinstance(views, ImageError):
                waiting.append((tag, views))
            else:
                waiting.append((tag, [m.add(v) for m, v in zip(members, views, strict=True)]))
            while waiting and _is_complete(waiting[0][1]):
                yield self._result(*waiting.popleft())
        for member in members:
            member.flush()
        yield from (self._result(tag, answers) for tag, answers in waiting)

    def _result(
        self, tag: Tag, answers: list[_Answers] | ImageError
    ) -> tuple[Tag, np.ndarray | ImageError]:
        if isinstance(answers, ImageError):
            return tag, answers
        return tag, averaging.over_ensemble(np, [one.average() for one in answers], self._orders)


def _is_complete(answers: list[_Answers] | ImageError) -> bool:
    if isinstance(answers, ImageError):
        return True
    return all(len(one.crop_rows) == one.crop_count for one in answers)


def _views(
    source: PhotoInput | ImageError, name: str, members: Sequence[_Member]
) -> list[_Views] | ImageError:
    if isinstance(source, ImageError):
        return source
    plans = [(member.protocol, member.runtime.side) for member in members]
    try:
        photo = Photo(source, name)
        image = decode_for(photo, max(max(protocol.short_sides(side)) for protocol, side in plans))
        views = {
            plan: (take_crops(image, photo.size, *plan), take_whole(image, photo, *plan))
            for plan in set(plans)
        }
    except ImageError as error:
        return error.with_traceback(None)
    return [views[plan] for plan in plans]
