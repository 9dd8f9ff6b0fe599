"""Exports a localiser or a detector as a SavedModel."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepconv.detection import boxes
from keras_deepconv.detection.evaluation import evaluate_finder
from keras_deepconv.detection.finders import open_finder
from keras_deepconv.detection.inference import placement
from keras_deepconv.detection.inference.detection import BoxDetector
from keras_deepconv.detection.inference.findings import BoxFinder, Findings
from keras_deepconv.detection.inference.localization import SINGLE_VIEWS
from keras_deepconv.detection.serving.detector import DetectorSignatures
from keras_deepconv.detection.serving.localizer import LocalizerSignatures
from keras_deepconv.detection.serving.outputs import BOX_OUTPUTS
from keras_deepconv.errors import UsageError
from keras_deepconv.export import model_card, self_check
from keras_deepconv.export.job import Export, Settings
from keras_deepconv.export.publishing import ServedModel, ServingFolder
from keras_deepconv.images.reading import Photo
from keras_deepconv.inference.served.session import session
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.optimizing import optimize

_DEFAULT_CLASSES, _DEFAULT_DETECTIONS = 5, 100
_SAMPLE_SIDE = 256
_SAMPLE_PROPOSALS = np.array([[0, 0, 320, 256], [40, 30, 200, 130], [170, 90, 230, 240]], "float32")
# The finder resizes with Pillow, which rounds a few pixels differently from the graph.
_TOLERANCES = {"float32": 5e-3, "bfloat16": 0.1}
_REWRITE_TOLERANCE = 1e-3


def export_finder(choices: Sequence[ModelChoice], settings: Settings) -> Export:
    """Exports the models, and publishes them only if they answer as `localize` or `detect` do."""
    finder = open_finder(choices, settings.protocol, settings.scales, "float32")
    if not finder.detects and (len(finder.models) > 1 or finder.protocol not in SINGLE_VIEWS):
        raise UsageError(
            "A served localiser is one model with the whole or center protocol; merging the "
            "boxes of ensembles and dense views needs `localize`."
        )
    card = model_card.describe(finder.models, finder.protocol, settings)
    folder = ServingFolder(settings, card)
    if settings.data is not None:
        scored = finder
        if settings.precision != "float32":
            scored = open_finder(choices, settings.protocol, settings.scales, settings.precision)
        card["accuracy"] = evaluate_finder(scored, settings.data, settings.data_options).headline()
    if isinstance(finder, BoxDetector):
        return folder.publish(_served_detector(finder, settings), card)
    return folder.publish(_served_localizer(finder, settings), card)


def _served_localizer(finder: BoxFinder, settings: Settings) -> ServedModel:
    rewrite = functools.partial(_rewritten, settings=settings)
    signatures = LocalizerSignatures(finder, rewrite, settings.top_k or _DEFAULT_CLASSES)
    content = self_check.sample_jpeg(_SAMPLE_SIDE)

    def check(folder: Path) -> None:
        with session(folder) as call:
            served = {name: rows[0] for name, rows in call("serving_default", [content]).items()}
        ((_, expected),) = finder.find([(None, content, "the sample photo")])
        assert isinstance(expected, Findings)
        # Rounding may swap two classes of nearly equal score, so boxes are paired by class.
        _, served_rows, expected_rows = np.intersect1d(
            served["classes"], expected.classes, return_indices=True
        )
        _require_same_boxes(
            (served["boxes"][served_rows], served["scores"][0]),
            (expected.boxes[expected_rows], expected.scores[0]),
            Photo(content),
            settings.precision,
        )

    return ServedModel(
        endpoints=signatures.endpoints(),
        variables=signatures.variables,
        warmup_requests={"serving_default": {"image_bytes": [content]}},
        signature_table=[("serving_default", model_card.IMAGE_BYTES, BOX_OUTPUTS)],
        check=check,
    )


def _served_detector(detector: BoxDetector, settings: Settings) -> ServedModel:
    rewrite = functools.partial(_rewritten, settings=settings)
    signatures = DetectorSignatures(detector, rewrite, settings.top_k or _DEFAULT_DETECTIONS)
    content = self_check.sample_jpeg(_SAMPLE_SIDE)
    request = {"image_bytes": [content], "proposals": _SAMPLE_PROPOSALS[None]}

    def check(folder: Path) -> None:
        with session(folder) as call:
            call("serving_default", request)
            served = call("regions", request)
        photo = Photo(content)
        answers = detector.answers(photo.decode(), photo.size, _SAMPLE_PROPOSALS)
        found = placement.of_proposals(answers, _SAMPLE_PROPOSALS, boxes.whole(photo.size))
        _require_same_boxes(
            (served["boxes"][0], served["scores"][0]),
            (found, np.where(boxes.areas(found) > 0, answers[..., 4], 0)),
            photo,
            settings.precision,
        )

    inputs = f"{model_card.IMAGE_BYTES}; `proposals`: (photos, regions, 4)"
    return ServedModel(
        endpoints=signatures.endpoints(),
        variables=signatures.variables,
        warmup_requests={"serving_default": request, "regions": request},
        signature_table=[
            ("serving_default", inputs, BOX_OUTPUTS),
            ("regions", "the same", "`boxes` and `scores` of every region and class; `error`"),
        ],
        check=check,
        example_inputs={"proposals": [[0, 0, 200, 200]]},
    )


def _rewritten(graph: Graph, settings: Settings) -> Graph:
    """Optimises a part of the network, and compares it with the part's original layers.

    The finder runs the same rewrites, so comparing with the finder cannot show a fault in them.
    """
    rewritten = optimize(graph, settings.device or "cpu", settings.precision)
    if settings.precision == "float32":
        is_on_pixels = graph.input_shape[-1] == 3
        values = np.random.default_rng(0).random((1, *graph.input_shape), np.float32)
        sample = tf.constant(values * 255 if is_on_pixels else values)
        found, expected = (np.asarray(one.run(sample)) for one in (rewritten, graph))
        tolerance = _REWRITE_TOLERANCE * np.abs(expected).max()
        self_check.require_close("The optimised network", found, expected, tolerance)
    return rewritten


def _require_same_boxes(
    served: tuple[Any, Any], expected: tuple[Any, Any], photo: Photo, precision: str
) -> None:
    """Compares two pairs of boxes and scores. The boxes count as fractions of the photo."""
    frame, tolerance = boxes.whole(photo.size), _TOLERANCES[precision]
    served_boxes, expected_boxes = (boxes.to_window(pair[0], frame) for pair in (served, expected))
    self_check.require_close("A served box", served_boxes, expected_boxes, tolerance)
    self_check.require_close("A served score", served[1], expected[1], tolerance)
