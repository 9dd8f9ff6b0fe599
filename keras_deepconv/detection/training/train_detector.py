"""Training R-CNN on a user's boxes (the GoogLeNet paper's section 8)."""

from collections.abc import Sequence
from typing import Unpack

import keras
import numpy as np

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location
from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.source import TEST
from keras_deepconv.detection import boxes, regions
from keras_deepconv.detection.formats.opening import open_boxes
from keras_deepconv.detection.inference.detection import BoxDetector
from keras_deepconv.detection.proposals import Proposer
from keras_deepconv.detection.recipes import RECIPES
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.detection.training import box_training
from keras_deepconv.detection.training.box_feeds import PooledRows, RegionRows, WarpedRows
from keras_deepconv.detection.training.networks import with_region_pooling, with_regression
from keras_deepconv.detection.training.objectives import Detection
from keras_deepconv.detection.training.scoring import SCORINGS, running_precision, settle_scoring
from keras_deepconv.errors import UsageError, require_choice, warn
from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.models.arguments import ModelArgument, Preprocessing, choose_one
from keras_deepconv.models.kinds import DETECTOR
from keras_deepconv.models.loading import starting_point
from keras_deepconv.networks.blocks import CLASSIFIER_NAME
from keras_deepconv.networks.registry import family_of
from keras_deepconv.training import pretrained, suitability
from keras_deepconv.training.fitting import fit
from keras_deepconv.training.initialization import building
from keras_deepconv.training.plan import Plan, choose_recipe, make_plan
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import (
    Run,
    RunResult,
    claimed,
    finished_result,
    open_run,
    record_progress,
)
from keras_deepconv.training.settings import TrainingSettings, default, passed_only

_RECIPE_NAMES = {"fast": "detector", "warp": "detector-warp"}
_MOST_IMAGE_SIZE = 2048


@checks_types
def train_detector(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: Location | None = None,
    *,
    classes: Sequence[str] | None = None,
    mode: str = default("fast"),
    scoring: str = default("best"),
    box_regression: bool | None = None,
    proposals: Location | None = None,
    search_size: int = default(400),
    recipe: Recipe | Location | None = None,
    epochs: int = default(12),
    batch_size: int = default(2),
    learning_rate: float = default(0.003),
    image_size: int = default(640),
    seed: int = default(0),
    preprocessing: Preprocessing = None,
    **settings: Unpack[TrainingSettings],
) -> RunResult:
    """Trains a detector, which finds every object of its classes.

    Calling the function again with the same `output_dir` resumes an interrupted run.

    Args:
        model: A network's name, such as "googlenet", or a classifier's run folder.
        data: Photos with boxes, as Pascal VOC, COCO, YOLO, a CSV or `tfds:NAME`.
        output_dir: The run folder: a local path, or `gs://...`.
        weights: For a network: "imagenet" (the default), "torchvision" or a file.
        classes: The classes to keep; by default, all. Other objects count as background.
        mode: "fast" runs the convolutions once for each photo. "warp" runs them once for each
            region, as the paper does.
        scoring: "svm" for the paper's SVMs, "softmax" for the fine-tuned network's own scores, or
            "best" for the one with the higher validation mAP.
        box_regression: Whether each region is also moved towards its object. It is by default.
        proposals: A CSV of `file,xmin,ymin,xmax,ymax` with regions to add to those of the search.
        search_size: The long side at which selective search runs, or 0 for no search.
        recipe: A recipe's name, a `Recipe`, or its JSON file. By default it is "detector", which
            has the next four defaults, or with `mode="warp"` it is "detector-warp".
        epochs: The number of passes over the training photos.
        batch_size: The number of photos in each step, over all devices.
        learning_rate: The rate before the schedule changes it.
        image_size: The long side that photos are resized to; with `mode="warp"`, a region's side.
        seed: Decides the order of the photos, their augmentation and dropout.
        preprocessing: The input convention that a weights file of your own was trained on.
        **settings: Any other setting of `TrainingSettings`, such as `flip=False`.

    Returns:
        The run folder, the training history and the mean average precision on the test split.

    Raises:
        UsageError: If a setting is wrong or has no effect, or `output_dir` holds another run.
        DataError: If the data cannot be read, or a class has no training photo.
        TrainingError: If the loss diverges, or many photos vanish during the run.

    Example:
        >>> result = keras_deepconv.train_detector("googlenet", "voc", "runs/objects")
        >>> detector = keras_deepconv.Detector(result.output_dir)
    """
    require_choice("mode", mode, _RECIPE_NAMES)
    require_choice("scoring", scoring, SCORINGS)
    choice = choose_one(model, weights, "train_detector", preprocessing=preprocessing)
    common = passed_only(
        recipe=recipe,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        image_size=image_size,
        seed=seed,
    )
    choices = {
        "mode": mode,
        "scoring": scoring,
        "box_regression": box_regression,
        "search_size": search_size,
    }
    plan = make_plan("train-detector", output_dir, choices, {**common, **settings})
    mode, search_size = plan.choices["mode"], plan.choices["search_size"]
    regresses = plan.choices["box_regression"] in (None, True)
    recipe = choose_recipe(plan, _RECIPE_NAMES[mode], RECIPES)
    _check_settings(plan, recipe)
    proposer = Proposer(search_size, proposals, cached=True)
    proposer.require_ready()
    source = open_boxes(data, plan.data_options).keep(classes, background=True)

    start = starting_point(choice)
    family = family_of(start.architecture)
    recipe = suitability.suited_to_network(plan, recipe, family)
    described = pretrained.describe_start(choice, start) | {
        "box_regression": regresses,
        "proposals": proposer.fingerprint(),
        "boxes": source.fingerprint(),
    }
    run = open_run(plan, source, described | recipe.settings(), least_classes=1)
    if finished := finished_result(run):
        return finished
    recipe = suitability.suited_to_data(run, recipe)

    count, side = len(run.class_names), recipe.image_size
    rows = _rows(run, source, recipe, _propose(run, source, proposer))
    colors = box_training.color_augmenter(run, recipe)
    objective = Detection(colors, count, recipe.label_smoothing, regresses)

    def build(measured: pretrained.LayerValues) -> keras.Model:
        if mode == "fast":
            classifier = pretrained.with_new_last_layer(start, recipe, count, PAPER_SIDE)
            built = with_region_pooling(classifier, family, recipe.dropout)
        else:
            classifier = pretrained.with_new_last_layer(start, recipe, count, side)
            built = with_regression(classifier, family, per_class=True, detects=True)
        pretrained.set_layer_values(built, measured)
        pretrained.freeze_for_mode(built, start, "upper")
        return built

    with building(plan.options.init_seed, "float32"):
        network = build({})  # Weights that do not fit must fail before the folder is claimed.
    is_resumed = plan.folder.has_checkpoint()
    with claimed(run, batch_size=recipe.batch_size):
        measured: pretrained.LayerValues = {}
        if not is_resumed:  # A checkpoint already holds these values.
            measured = box_training.measure_features(run, network, rows, objective)
            last_weights = network.get_layer(CLASSIFIER_NAME).get_weights()
            measured[CLASSIFIER_NAME] = [np.zeros_like(array) for array in last_weights]
        del network  # Training builds its own, on its devices and at its precision.
        network, history = fit(run, recipe, lambda: build(measured), objective, rows, rows)
        if not plan.writes:
            return record_progress(run, history)
        provenance = pretrained.provenance_of(start.provenance, recipe) | {
            "task": DETECTOR,
            "side": side,
            "mode": mode,
            "search_size": search_size,
        }
        detector = settle_scoring(run, source, network, provenance, rows.proposals)
        finder = BoxDetector([detector], proposer, running_precision(run))
        return box_training.finish_boxes(run, source, finder, history)


def _check_settings(plan: Plan, recipe: Recipe) -> None:
    box_training.refuse_classifier_settings(plan, recipe)
    plan.refuse_unused(
        ["balance_classes"], "on a detector, which draws its regions evenly by class"
    )
    if plan.choices["mode"] == "warp":
        cropping = ["crop", "scales", "area", "aspect"]
        plan.refuse_unused(cropping, "with mode='warp', which sees regions and not crops")
    if recipe.image_size > _MOST_IMAGE_SIZE:
        raise UsageError(
            f"`image_size` {recipe.image_size} is past the limit of {_MOST_IMAGE_SIZE}."
        )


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
    run: Run, source: BoxSource, recipe: Recipe, proposals: dict[str, np.ndarray]
) -> RegionRows:
    side, cache_bytes = recipe.image_size, run.plan.options.cache_gb * 2**30
    shared = (source, run.class_names, recipe.augmentation, side, cache_bytes)
    if run.plan.choices["mode"] == "warp":
        return WarpedRows(*shared, proposals=proposals)
    sizes = [regions.with_long_side((e.width, e.height), side) for e in run.examples]
    widths, heights = zip(*sizes, strict=True)
    return PooledRows(*shared, proposals=proposals, canvas=(max(widths), max(heights)))
