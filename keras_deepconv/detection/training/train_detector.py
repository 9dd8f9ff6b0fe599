"""Training R-CNN on a user's boxes (the GoogLeNet paper's section 8)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_deepconv._util.files import Location
from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.source import TEST
from keras_deepconv.detection import boxes, regions
from keras_deepconv.detection.formats.opening import open_boxes
from keras_deepconv.detection.inference.detection import BoxDetector
from keras_deepconv.detection.proposals import SEARCH_SIZE, Proposer
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.detection.training import box_training
from keras_deepconv.detection.training.box_feeds import PooledRows, RegionRows, WarpedRows
from keras_deepconv.detection.training.networks import with_region_pooling, with_regression
from keras_deepconv.detection.training.objectives import Detection
from keras_deepconv.detection.training.scoring import SCORINGS, settle_scoring
from keras_deepconv.errors import UsageError, require_choice, warn
from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.models.arguments import ModelArgument, choose_one
from keras_deepconv.models.kinds import DETECTOR
from keras_deepconv.networks.blocks import CLASSIFIER_NAME
from keras_deepconv.training.initialization import building
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import Run, RunResult
from keras_deepconv.training.transfer import Transfer

_RECIPES = {"fast": "detector", "warp": "detector-warp"}
_MOST_IMAGE_SIZE = 2048


def train_detector(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: Location | None = None,
    *,
    classes: Sequence[str] | None = None,
    mode: str = "fast",
    scoring: str = "best",
    box_regression: bool = True,
    proposals: Location | None = None,
    search_size: int = SEARCH_SIZE,
    recipe: Recipe | Location | None = None,
    **settings: Any,
) -> RunResult:
    """Trains a detector. Calling it again resumes an interrupted run.

    The arguments that it shares with `finetune` or `Detector` mean the same. In the fast mode, the
    setting `image_size` is the long side that photos are resized to.

    Args:
        data: A Pascal VOC folder, a CSV of `file,xmin,ymin,xmax,ymax,label`, or `tfds:NAME`.
        classes: The classes to keep. Other objects count as background.
        mode: "fast" runs the convolutions once a photo; "warp" once a region, as the paper does.
        scoring: "svm" for the paper's SVMs, "softmax" for the fine-tuned network's own scores, or
            "best" for the one with the higher validation mAP.
        box_regression: Whether each region is also moved towards its object.
    """
    require_choice("mode", mode, _RECIPES)
    require_choice("scoring", scoring, SCORINGS)
    proposer = Proposer(search_size, proposals, cached=True)
    proposer.require_ready()
    choice = choose_one(model, weights, "train_detector")
    transfer = Transfer(choice, recipe or _RECIPES[mode], settings)
    side = transfer.recipe.image_size
    if side > _MOST_IMAGE_SIZE:
        raise UsageError(f"`image_size` {side} is past the limit of {_MOST_IMAGE_SIZE}.")
    source = open_boxes(data, DataOptions(transfer.options.data_dir)).keep(classes, background=True)
    run = transfer.open_run(
        output_dir,
        source,
        command="train-detector",
        mode=mode,
        scoring=scoring,
        box_regression=box_regression,
        search_size=search_size,
        proposals=proposer.fingerprint(),
        boxes=source.fingerprint(),
    )
    if finished := run.finished_result():
        return finished
    rows = _rows(transfer, source, mode, _propose(run, source, proposer))
    objective = Detection(
        box_training.color_augmenter(transfer),
        len(run.class_names),
        transfer.recipe.label_smoothing,
        box_regression,
    )

    def build() -> keras.Model:
        if mode == "fast":
            grown = with_region_pooling(transfer.classifier(PAPER_SIDE), transfer.recipe.dropout)
        else:
            grown = with_regression(transfer.classifier(side), per_class=True, detects=True)
        return transfer.prepared(grown, "upper")

    with building(transfer.options.init_seed, "float32"):
        untrained = build()
    if transfer.begin():
        last = untrained.get_layer(CLASSIFIER_NAME)
        transfer.measured[last.name] = [0 * values for values in last.get_weights()]
        box_training.measure_features(transfer, untrained, rows, objective)
    del untrained
    trained, history = box_training.fit_boxes(transfer, build, rows, objective)
    if not run.writes:
        return run.report(history)
    provenance = transfer.provenance(task=DETECTOR, side=side, mode=mode, search_size=search_size)
    final = settle_scoring(transfer, trained, provenance, scoring, rows.proposals)
    finder = BoxDetector([final], proposer, box_training.running_precision(transfer))
    return box_training.finish_boxes(transfer, final, finder, history)


def _propose(run: Run, source: BoxSource, proposer: Proposer) -> dict[str, np.ndarray]:
    """The proposals of the training and validation photos, by digest."""
    examples = [example for example in run.examples if example.split != TEST]
    found = map_ahead(
        lambda item: (item[0], proposer(item[1], item[0].name)), source.read(examples), 1
    )
    proposals, overlaps = {}, []
    for example, regions_of_photo in progress_bar(found, "Proposing regions", len(examples)):
        proposals[example.digest] = regions_of_photo
        truths = source.objects_of(example).clear.boxes
        overlaps += boxes.iou(truths, regions_of_photo).max(1, initial=0).tolist()
    recall = np.mean(np.greater_equal(overlaps, boxes.MATCHING_IOU))
    count = np.mean([len(one) for one in proposals.values()])
    log.info("%.0f proposals a photo match %.0f%% of the objects.", count, 100 * recall)
    if recall < 0.5:
        warn(
            f"Only {recall:.0%} of the objects have a proposal, and the rest can hardly be found. "
            "For small objects, raise `search_size` and `image_size`; or give `proposals`."
        )
    return proposals


def _rows(
    transfer: Transfer, source: BoxSource, mode: str, proposals: dict[str, np.ndarray]
) -> RegionRows:
    run, side = transfer.run, transfer.recipe.image_size
    cache_bytes = transfer.options.cache_gb * 2**30
    shared = (source, run.class_names, transfer.recipe.augmentation, side, cache_bytes)
    if mode == "warp":
        return WarpedRows(*shared, proposals=proposals)
    sizes = [regions.with_long_side((e.width, e.height), side) for e in run.examples]
    widths, heights = zip(*sizes, strict=True)
    return PooledRows(*shared, proposals=proposals, canvas=(max(widths), max(heights)))
