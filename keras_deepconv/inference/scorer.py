"""Photos to probabilities under a protocol, averaged over one or more models.

Each photo is decoded once, on a thread, while the models run on earlier photos. Crops fill
batches across photos.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv.errors import ImageError, require_count
from keras_deepconv.images.reading import Photo, PhotoInput
from keras_deepconv.inference.averaging import class_order
from keras_deepconv.inference.runtimes.runtime import Runtime
from keras_deepconv.protocols import (
    Protocol,
    decode_for,
    protocol_for,
    take_crops,
    take_whole,
)

Tag = TypeVar("Tag")
_Views = tuple[list[np.ndarray], list[np.ndarray]]  # Crops, and a batch for each dense scale.


@dataclass
class _Tally(Generic[Tag]):
    tag: Tag
    result: Any  # The sum so far, or an ImageError.
    waiting: int = 0


@dataclass
class _Member:
    runtime: Runtime
    protocol: Protocol
    order: list[int] | slice
    share: float
    batch_size: int
    queue: list[tuple[np.ndarray, _Tally]] = field(default_factory=list)


class Scorer:
    def __init__(
        self, runtimes: Sequence[Runtime], protocol: Protocol, batch_size: int | None = None
    ) -> None:
        if batch_size is not None:
            require_count("batch_size", batch_size)
        self.runtimes, self._batch_size = runtimes, batch_size
        first = runtimes[0]
        self.classes = first.classes
        self._protocols = [
            protocol_for(r.name, r.own_protocol, r.scale, protocol) for r in runtimes
        ]
        self.protocol = self._protocols[0] if all(r.own_protocol for r in runtimes) else protocol
        self._orders: list[list[int] | slice] = [slice(None)] + [
            class_order(first.classes, other.classes, (first.name, other.name))
            for other in runtimes[1:]
        ]

    def score(
        self, photos: Iterable[tuple[Tag, PhotoInput | ImageError, str]]
    ) -> Iterator[tuple[Tag, np.ndarray | ImageError]]:
        """For each `(tag, photo, name)`, in order, its probabilities or why it has none."""
        members = [  # Made for each call, so that threads can share a scorer.
            _Member(
                runtime,
                protocol,
                order,
                # With dense views as well, the crops together count as much as they do.
                1 / len(self.runtimes) / (2 if protocol.dense and protocol.crops else 1),
                min(self._batch_size or runtime.batch_size, runtime.largest_batch),
            )
            for runtime, protocol, order in zip(
                self.runtimes, self._protocols, self._orders, strict=True
            )
        ]
        tallies: deque[_Tally[Tag]] = deque()
        prepared = map_ahead(
            lambda item: (item[0], _views(item[1], item[2], members)),
            photos,
            chunk_size=8 if self.protocol.view_count == 1 else 1,
        )
        for tag, views in prepared:
            if isinstance(views, ImageError):
                tallies.append(_Tally(tag, views))
            else:
                tallies.append(_Tally(tag, 0.0))
                for member, member_views in zip(members, views, strict=True):
                    self._add(member, member_views, tallies[-1])
            while tallies and not tallies[0].waiting:
                done = tallies.popleft()
                yield done.tag, done.result
        for member in members:
            self._flush(member)
        yield from ((tally.tag, tally.result) for tally in tallies)

    def _add(self, member: _Member, views: _Views, tally: _Tally) -> None:
        crops, wholes = views
        if wholes:
            tally.result += member.runtime.run_dense(wholes)[member.order] * member.share
        tally.waiting += len(crops)
        for crop in crops:
            member.queue.append((crop, tally))
            if len(member.queue) == member.batch_size:
                self._flush(member)

    def _flush(self, member: _Member) -> None:
        if not member.queue:
            return
        crops, tallies = zip(*member.queue, strict=True)
        member.queue.clear()
        rows = member.runtime.run_crops(np.stack(crops))[:, member.order]
        for row, tally in zip(rows, tallies, strict=True):
            tally.result += row * (member.share / member.protocol.crop_count)
            tally.waiting -= 1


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
