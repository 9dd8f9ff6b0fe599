"""A localiser or a detector as a SavedModel."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv.detection import boxes
from keras_deepconv.detection.inference.detection import BoxDetector, placed
from keras_deepconv.detection.inference.findings import BoxFinder, Findings
from keras_deepconv.detection.inference.localization import SINGLE_VIEWS
from keras_deepconv.detection.serving.signatures import DetectorSignatures, LocalizerSignatures
from keras_deepconv.errors import UsageError
from keras_deepconv.export import saved_model, self_check
from keras_deepconv.images.reading import Photo
from keras_deepconv.passes.optimizing import optimize

_DETECTIONS = 100
_SAMPLE_SIDE = 256
_SAMPLE_PROPOSALS = np.array([[0, 0, 320, 256], [40, 30, 200, 130], [170, 90, 230, 240]], "float32")


class BoxExport:
    """The endpoints of a finder, requests for them, and the check of their answers."""

    def __init__(self, finder: BoxFinder, top_k: int | None, device: str, precision: str) -> None:
        if not finder.detects and (len(finder.models) > 1 or finder.protocol not in SINGLE_VIEWS):
            raise UsageError(
                "A served localiser is one model with the whole or center protocol; merging the "
                "boxes of ensembles and dense views needs `localize`."
            )
        self._finder, self._precision = finder, precision
        kind = DetectorSignatures if finder.detects else LocalizerSignatures
        rewrite = partial(optimize, device=device, precision=precision)
        signatures: Any = kind(finder, rewrite, top_k or (_DETECTIONS if finder.detects else 5))
        self.endpoints, self.variables = signatures.endpoints(), signatures.variables
        self._content = self_check.sample_jpeg(_SAMPLE_SIDE)
        inputs: dict[str, Any] = {"image_bytes": [self._content]}
        inputs |= {"proposals": _SAMPLE_PROPOSALS[None]} if finder.detects else {}
        self.requests = dict.fromkeys(self.endpoints, inputs)

    def check(self, folder: Path) -> None:
        with saved_model.session(folder) as call:
            answers = {name: call(name, inputs) for name, inputs in self.requests.items()}
        photo = Photo(self._content)
        if isinstance(self._finder, BoxDetector):
            served = answers["regions"]
            raw = self._finder.answers(photo.decode(), photo.size, _SAMPLE_PROPOSALS)
            expected = placed(raw, _SAMPLE_PROPOSALS, photo.size), raw[..., 4]
            self._compare((served["boxes"][0], served["scores"][0]), expected, photo)
            return
        ((_, found),) = self._finder.find([(None, self._content, "the sample photo")])
        assert isinstance(found, Findings)
        served = {name: rows[0] for name, rows in answers["serving_default"].items()}
        # Rounding may swap two classes of nearly equal score.
        _, theirs, ours = np.intersect1d(served["classes"], found.classes, return_indices=True)
        self._compare(
            (served["boxes"][theirs], served["scores"][0]),
            (found.boxes[ours], found.scores[0]),
            photo,
        )

    def _compare(self, served: Sequence[Any], expected: Sequence[Any], photo: Photo) -> None:
        fractions = (boxes.to_window(s[0], boxes.whole(photo.size)) for s in (served, expected))
        self_check.require_close("A served box", next(fractions), next(fractions), self._precision)
        self_check.require_close("A served score", served[1], expected[1], self._precision)
