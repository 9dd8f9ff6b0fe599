"""The last stage of R-CNN: SVMs in place of the fine-tuned network's softmax."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from scipy.special import expit, logit

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.source import TRAIN, VALIDATION, Encoded, Example
from keras_deepconv.detection import boxes
from keras_deepconv.detection.evaluation import Outcome, average_precisions, judged, outcome_of
from keras_deepconv.detection.inference.detection import LEAST_SCORE, NMS_IOU, RegionNetwork, decide
from keras_deepconv.detection.models import BoxModel
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.detection.training import box_training
from keras_deepconv.detection.training.mining import NEGATIVE_IOU, MinedSvm
from keras_deepconv.images.reading import Photo
from keras_deepconv.networks.blocks import CLASSIFIER_NAME
from keras_deepconv.protocols import decode_for
from keras_deepconv.training.svm import platt_line
from keras_deepconv.training.transfer import Transfer

SCORINGS = ("best", "svm", "softmax")

_MOST_NUMBERS = 2**28  # 1 GB of features each for the positives and the negatives.
_MOST_EXAMPLES = 5000  # Of each kind, for one class.
_FIRST_SLOPE = 3.0  # Until they are calibrated, scores on the SVM's margin mean 5% and 95%.
# A warped region costs a whole forward pass, so only samples of them mine and validate.
_WARPED_NEGATIVES, _WARPED_VALIDATION_PHOTOS = 64, 30


def settle_scoring(
    transfer: Transfer,
    trained: keras.Model,
    provenance: dict[str, Any],
    scoring: str,
    proposals: Mapping[str, np.ndarray],
) -> BoxModel:
    """The finished detector. Validation photos calibrate the SVMs and choose the "best"."""
    facts = provenance | {"scoring": "softmax"}
    model = box_training.box_model(transfer, trained, "background", facts)
    has_validation = bool(transfer.run.photos(VALIDATION).examples)
    if scoring == "softmax" or (scoring == "best" and not has_validation):
        return model
    stage = _Stage(transfer, model, proposals)
    lines = stage.mine() * _FIRST_SLOPE
    if has_validation:
        outcomes = stage.validate(lines)
        for index, line in enumerate(lines.T):
            scores, verdicts, _ = judged(outcomes["svm"], index)
            if verdicts.max(initial=0) > 0:
                slope, offset = platt_line(logit(scores.clip(0, 1 - 1e-6)), verdicts)
                line[:] = slope * line + offset * (np.arange(len(line)) == len(line) - 1)
        quality = {
            name: float(np.mean(list(average_precisions(found).values()) or [0]))
            for name, found in outcomes.items()
        }
        log.info("Validation mAP: softmax %(softmax).3f, SVMs %(svm).3f.", quality)
        facts |= {"validation_map": quality}
        if scoring == "best" and quality["softmax"] >= quality["svm"]:
            return box_training.box_model(transfer, trained, "background", facts)
    trained.get_layer(CLASSIFIER_NAME).set_weights([lines[:-1], lines[-1]])
    return box_training.box_model(transfer, trained, "sigmoid", facts | {"scoring": "svm"})


class _Stage:
    def __init__(
        self, transfer: Transfer, model: BoxModel, proposals: Mapping[str, np.ndarray]
    ) -> None:
        self._run, self._model, self._proposals = transfer.run, model, proposals
        assert isinstance(transfer.run.source, BoxSource)
        self._source, self._warps = transfer.run.source, model.pooling is None
        precision = box_training.running_precision(transfer)
        self._network = RegionNetwork(model, precision, with_features=True)

    def mine(self) -> np.ndarray:
        """Each class's kernel and bias, as a column."""
        names, examples = self._run.class_names, self._run.photos(TRAIN).examples
        width = self._model.model.get_layer(CLASSIFIER_NAME).kernel.shape[0]
        room = min(_MOST_NUMBERS // width // len(names), _MOST_EXAMPLES)
        positives: dict[str, list[np.ndarray]] = {name: [] for name in names}
        with_objects = [example for example in examples if self._source.labels_of(example)]
        for example, _, _, features in self._each(with_objects, self._true_boxes, "SVM positives"):
            for name, row in zip(self._source.objects_of(example).clear.labels, features):  # noqa: B905
                positives[name] += [row.copy()] * (len(positives[name]) < room)
        svms = {name: MinedSvm(np.array(positives.pop(name)), room) for name in names}
        for example, found, _, features in self._each(examples, self._sampled, "Hard negatives"):
            objects = self._source.objects_of(example)
            overlaps = boxes.iou(found, objects.boxes)
            for name, svm in svms.items():
                svm.see(
                    features[overlaps[:, objects.labels == name].max(1, initial=0) < NEGATIVE_IOU]
                )
        for svm in svms.values():
            svm.refit()
        return np.stack([svm.line for svm in svms.values()], 1)

    def validate(self, lines: np.ndarray) -> dict[str, list[Outcome]]:
        examples = self._run.photos(VALIDATION).examples
        if self._warps:
            examples = examples[:: -(-len(examples) // _WARPED_VALIDATION_PHOTOS)]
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
            photo = Photo(item[1], item[0].name)
            return item[0], decode_for(photo, self._network.short_side(photo.size))

        images = map_ahead(decoded, self._source.read(examples), 1)
        for example, image in progress_bar(images, title, len(examples)):
            found = regions_of(example)
            yield example, found, *self._network.run(image, (example.width, example.height), found)
