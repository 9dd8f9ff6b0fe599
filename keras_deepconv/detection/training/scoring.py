"""The last stage of R-CNN: SVMs in place of the fine-tuned network's softmax."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from scipy.special import expit, logit

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv._util.sequences import evenly_spaced
from keras_deepconv.data.source import TRAIN, VALIDATION, Encoded, Example
from keras_deepconv.detection import boxes
from keras_deepconv.detection.evaluation import Outcome, average_precisions, judged, outcome_of
from keras_deepconv.detection.inference.detection import LEAST_SCORE, NMS_IOU, RegionNetwork, decide
from keras_deepconv.detection.models import BoxModel
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.detection.training.box_training import box_model
from keras_deepconv.detection.training.mining import NEGATIVE_IOU, MinedSvm
from keras_deepconv.errors import ImageError
from keras_deepconv.images.reading import Photo
from keras_deepconv.networks.blocks import CLASSIFIER_NAME
from keras_deepconv.protocols import decode_for
from keras_deepconv.training.runs import Run
from keras_deepconv.training.svm import platt_line

SCORINGS = ("best", "svm", "softmax")

_MOST_NUMBERS = 2**28  # 1 GB of features each for the positives and the negatives.
_MOST_EXAMPLES = 5000  # Of each kind, for one class.
_FIRST_SLOPE = 3.0  # Until they are calibrated, scores on the SVM's margin mean 5% and 95%.
# A warped region costs a whole forward pass, so only samples of them mine and validate.
_WARPED_NEGATIVES, _WARPED_VALIDATION_PHOTOS = 64, 30


def running_precision(run: Run) -> str:
    """For the detector's passes over all proposals, which may take longer than its training."""
    return "bfloat16" if run.plan.options.precision == "bfloat16" else "float32"


def settle_scoring(
    run: Run,
    source: BoxSource,
    network: keras.Model,
    provenance: dict[str, Any],
    proposals: Mapping[str, np.ndarray],
) -> BoxModel:
    """The finished detector. Validation photos calibrate the SVMs and choose the "best" scoring."""
    scoring, facts = run.plan.choices["scoring"], provenance | {"scoring": "softmax"}
    model = box_model(run, network, "background", facts)
    has_validation = bool(run.photos(VALIDATION).examples)
    if scoring == "softmax" or (scoring == "best" and not has_validation):
        return model
    stage = _SvmStage(run, source, model, proposals)
    lines = stage.mine() * _FIRST_SLOPE
    if has_validation:
        outcomes = stage.validate(lines)
        lines = _calibrated(lines, outcomes["svm"])
        quality = {name: _mean_average_precision(found) for name, found in outcomes.items()}
        log.info("Validation mAP: softmax %(softmax).3f, SVMs %(svm).3f.", quality)
        facts |= {"validation_map": quality}
        if scoring == "best" and quality["softmax"] >= quality["svm"]:
            return box_model(run, network, "background", facts)
    network.get_layer(CLASSIFIER_NAME).set_weights([lines[:-1], lines[-1]])
    return box_model(run, network, "sigmoid", facts | {"scoring": "svm"})


def _calibrated(lines: np.ndarray, outcomes: Sequence[Outcome]) -> np.ndarray:
    """Each class's kernel and bias, scaled so that its scores are the logits of being right."""
    calibrated = lines.copy()
    for index in range(lines.shape[1]):
        scores, verdicts, _ = judged(outcomes, index)
        if verdicts.max(initial=0) > 0:
            slope, offset = platt_line(logit(scores.clip(0, 1 - 1e-6)), verdicts)
            calibrated[:, index] *= slope
            calibrated[-1, index] += offset
    return calibrated


def _mean_average_precision(outcomes: Sequence[Outcome]) -> float:
    precisions = list(average_precisions(outcomes).values())
    return float(np.mean(precisions)) if precisions else 0.0


class _SvmStage:
    """Runs the fine-tuned network over regions, to train the SVMs and to validate both scorings."""

    def __init__(
        self, run: Run, source: BoxSource, model: BoxModel, proposals: Mapping[str, np.ndarray]
    ) -> None:
        self._run, self._source, self._model, self._proposals = run, source, model, proposals
        self._warps = model.pooling is None
        self._network = RegionNetwork(model, running_precision(run), with_features=True)

    def mine(self) -> np.ndarray:
        """Each class's kernel and bias, as a column."""
        names, examples = self._run.class_names, self._run.photos(TRAIN).examples
        width = self._model.model.get_layer(CLASSIFIER_NAME).kernel.shape[0]
        room = min(_MOST_NUMBERS // width // len(names), _MOST_EXAMPLES)
        positives: dict[str, list[np.ndarray]] = {name: [] for name in names}
        with_objects = [example for example in examples if self._source.labels_of(example)]
        for example, _, _, features in self._each(with_objects, self._true_boxes, "SVM positives"):
            labels = self._source.objects_of(example).clear.labels
            for name, row in zip(labels, features, strict=True):
                if len(positives[name]) < room:
                    positives[name].append(row.copy())
        svms = {name: MinedSvm(np.array(positives.pop(name)), room) for name in names}
        for example, found, _, features in self._each(examples, self._sampled, "Hard negatives"):
            objects = self._source.objects_of(example)
            overlaps = boxes.iou(found, objects.boxes)
            for name, svm in svms.items():
                best_overlaps = overlaps[:, objects.labels == name].max(1, initial=0)
                svm.see(features[best_overlaps < NEGATIVE_IOU])
        for svm in svms.values():
            svm.refit()
        return np.stack([svm.line for svm in svms.values()], 1)

    def validate(self, lines: np.ndarray) -> dict[str, list[Outcome]]:
        examples = self._run.photos(VALIDATION).examples
        if self._warps:
            examples = evenly_spaced(examples, _WARPED_VALIDATION_PHOTOS)
        outcomes: dict[str, list[Outcome]] = {"softmax": [], "svm": []}
        results = self._each(examples, lambda e: self._proposals[e.digest], "Validating")
        for example, found, answers, features in results:
            by_svm = answers.copy()
            by_svm[..., 4] = expit(features @ lines[:-1] + lines[-1])
            for name, scored in (("softmax", answers), ("svm", by_svm)):
                kept = decide(scored, found, (example.width, example.height), LEAST_SCORE, NMS_IOU)
                outcomes[name].append(outcome_of(example, self._source, self._model.classes, kept))
        return outcomes

    def _true_boxes(self, example: Example) -> np.ndarray:
        return self._source.objects_of(example).clear.boxes

    def _sampled(self, example: Example) -> np.ndarray:
        found = self._proposals[example.digest]
        random = np.random.default_rng(int(example.digest[:8], 16))
        return random.permutation(found)[:_WARPED_NEGATIVES] if self._warps else found

    def _each(
        self, examples: Sequence[Example], regions_of: Callable[[Example], np.ndarray], title: str
    ) -> Iterator[tuple[Example, np.ndarray, np.ndarray, np.ndarray]]:
        """Each photo with its regions, and their answers and features."""

        def decoded(item: tuple[Example, Encoded]) -> tuple[Example, Any]:
            example, encoded = item
            try:
                photo = Photo(encoded, example.name)
                return example, decode_for(photo, self._network.short_side(photo.size))
            except ImageError as error:
                self._run.lost.add(example, error)
                return example, None

        images = map_ahead(decoded, self._source.read(examples), 1)
        for example, image in progress_bar(images, title, len(examples)):
            if image is None:
                continue
            found = regions_of(example)
            yield example, found, *self._network.run(image, (example.width, example.height), found)
