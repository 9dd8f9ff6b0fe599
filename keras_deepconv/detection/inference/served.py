"""An exported localiser or detector, in the place of the Keras model."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from keras_deepconv._util.files import Location
from keras_deepconv._util.parallel import map_ahead
from keras_deepconv.detection.inference.detection import LEAST_SCORE
from keras_deepconv.detection.inference.findings import BoxFinder, Findings, Item
from keras_deepconv.detection.proposals import Proposer, checked_proposals
from keras_deepconv.errors import ImageError, UsageError, require_count, require_fraction
from keras_deepconv.images.reading import Photo
from keras_deepconv.inference.served.served_model import (
    PHOTOS_IN_A_REQUEST,
    Row,
    ServedModel,
    encoded,
)
from keras_deepconv.models.kinds import DETECTOR, LOCALIZER, require_kind

_EVALUATED_CLASSES = 5


class _ServedFinder(BoxFinder):
    def __init__(self, served: ServedModel, task: str) -> None:
        require_kind(served.name, served.task, task)
        assert served.card is not None  # Only the card can say that a model finds boxes.
        super().__init__([served], "float32")  # type: ignore[list-item]
        self._served, self.protocol = served, served.card["protocol"]


class ServedLocalizer(_ServedFinder):
    def __init__(self, served: ServedModel, top_k: int) -> None:
        super().__init__(served, LOCALIZER)
        require_count("top_k", top_k)
        self._top_k = top_k

    def find(self, items: Iterable[Item]) -> Iterator[tuple[Any, Findings | ImageError]]:
        for tag, row in self._served.answers(items, PHOTOS_IN_A_REQUEST):
            if not isinstance(row, ImageError) and len(row["classes"]) < min(
                self._top_k, len(self.classes)
            ):
                raise UsageError(
                    f"This needs {self._top_k} answers for each photo, and {self._served.name} "
                    f"gives {len(row['classes'])}. Export it with a larger `top_k`."
                )
            yield tag, row if isinstance(row, ImageError) else _findings(row, slice(self._top_k))


class ServedDetector(_ServedFinder):
    """Searches for proposals here, as a client must, and sends them with each photo."""

    detects = True

    def __init__(self, served: ServedModel, proposer: Proposer, min_score: float) -> None:
        super().__init__(served, DETECTOR)
        require_fraction("min_score", min_score)
        if min_score < LEAST_SCORE:
            raise UsageError(f"An export returns no box below a `min_score` of {LEAST_SCORE}.")
        self.proposer, self._min_score = proposer, min_score

    def find(
        self, items: Iterable[Item], proposals: Iterable[Any] | None = None
    ) -> Iterator[tuple[Any, Findings | ImageError]]:
        """Finds each item's objects. `proposals`, one array for each item, replace the search."""
        jobs = zip(items, proposals or itertools.repeat(None), strict=False)
        for (tag, _, name), request in map_ahead(self._request, jobs, chunk_size=1):
            row = request
            if not isinstance(request, ImageError):
                (row,) = self._served.answer_rows([request], [name])
            if isinstance(row, ImageError):
                yield tag, row
            else:
                is_kept = np.array(row["scores"]) >= self._min_score
                yield tag, _findings(row, is_kept, request["proposals"][:-1])

    def _request(self, job: tuple[Item, Any]) -> tuple[Item, Any]:
        item, given = job
        _, source, name = item
        content = encoded(source, name)
        if isinstance(content, ImageError):
            return item, content
        try:
            if given is None:
                found = self.proposer(source, name)
            else:
                found = checked_proposals(given, Photo(source, name))
        except ImageError as error:
            return item, error.with_traceback(None)
        # JSON cannot give an empty list a shape, so there is always a row of padding.
        return item, {"image_bytes": content, "proposals": np.pad(found, [(0, 1), (0, 0)])}


def served_finder(served: ServedModel, proposals: Location | None) -> BoxFinder:
    """Opens an export for evaluation, so that it keeps every box that counts."""
    if served.task == DETECTOR:
        proposer = Proposer(served.provenance["search_size"], proposals, cached=True)
        return ServedDetector(served, proposer, LEAST_SCORE)
    if proposals is not None:
        raise UsageError(f"{served.name} is a localizer, which takes no `proposals`.")
    return ServedLocalizer(served, _EVALUATED_CLASSES)


def _findings(row: Row, kept: Any, proposals: np.ndarray | None = None) -> Findings:
    boxes, scores, classes = (np.array(row[name])[kept] for name in ("boxes", "scores", "classes"))
    return Findings(boxes, scores, classes, proposals)
