"""Teaching a pretrained network where a photo's object is (the VGG paper's appendix A)."""

from collections.abc import Sequence
from typing import Unpack

import keras

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location
from keras_deepconv.detection.formats.opening import open_boxes
from keras_deepconv.detection.inference.localization import BoxLocator
from keras_deepconv.detection.recipes import RECIPES
from keras_deepconv.detection.training import box_training
from keras_deepconv.detection.training.box_feeds import LocalizationRows
from keras_deepconv.detection.training.networks import with_regression
from keras_deepconv.detection.training.objectives import Localization
from keras_deepconv.errors import require_choice
from keras_deepconv.models.arguments import ModelArgument, Preprocessing, choose_one
from keras_deepconv.models.kinds import LOCALIZER
from keras_deepconv.models.loading import starting_point
from keras_deepconv.networks.registry import family_of
from keras_deepconv.training import pretrained, suitability
from keras_deepconv.training.fitting import fit
from keras_deepconv.training.head_fitting import fit_last_layer
from keras_deepconv.training.initialization import building
from keras_deepconv.training.plan import choose_recipe, make_plan
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import RunResult, claimed, finished_result, open_run
from keras_deepconv.training.settings import TrainingSettings, default, passed_only


@checks_types
def train_localizer(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: Location | None = None,
    *,
    classes: Sequence[str] | None = None,
    mode: str = default("upper"),
    regression: str = default("per_class"),
    recipe: Recipe | Location = default("localizer"),
    epochs: int = default(30),
    batch_size: int = default(16),
    learning_rate: float = default(0.003),
    image_size: int = default(224),
    seed: int = default(0),
    preprocessing: Preprocessing = None,
    **settings: Unpack[TrainingSettings],
) -> RunResult:
    """Trains one network to name a photo's main object and to put a box around it.

    Calling the function again with the same `output_dir` resumes an interrupted run.

    Args:
        model: A network's name, such as "googlenet", or a classifier's run folder.
        data: Photos with boxes, as Pascal VOC, COCO, YOLO, a CSV or `tfds:NAME`.
        output_dir: The run folder: a local path, or `gs://...`.
        weights: For a network: "imagenet" (the default), "torchvision" or a file.
        classes: The classes to keep; by default, all. Photos with none of them are left out.
        mode: "head" trains the dense layers, "upper" also the upper convolutions, and "all" every
            layer.
        regression: "per_class" learns a box for each class, and "shared" one box for all.
        recipe: A recipe's name, a `Recipe`, or its JSON file. The next four defaults are those of
            the "localizer" recipe, and another recipe brings its own.
        epochs: The number of passes over the training photos.
        batch_size: The number of photos in each step, over all devices.
        learning_rate: The rate before the schedule changes it.
        image_size: The side of the network's input. An earlier run keeps its own by default.
        seed: Decides the order of the photos, their augmentation and dropout.
        preprocessing: The input convention that a weights file of your own was trained on.
        **settings: Any other setting of `TrainingSettings`, such as `flip=False`.

    Returns:
        The run folder, the training history and the localisation error on the test split.

    Raises:
        UsageError: If a setting is wrong or has no effect, or `output_dir` holds another run.
        DataError: If the data cannot be read, or a class has no training photo.
        TrainingError: If the loss diverges, or many photos vanish during the run.

    Example:
        >>> result = keras_deepconv.train_localizer("googlenet", "voc", "runs/where")
        >>> localizer = keras_deepconv.Localizer(result.output_dir)
    """
    require_choice("mode", mode, pretrained.MODES)
    require_choice("regression", regression, ("per_class", "shared"))
    choice = choose_one(model, weights, "train_localizer", preprocessing=preprocessing)
    common = passed_only(
        recipe=recipe,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        image_size=image_size,
        seed=seed,
    )
    choices = {"mode": mode, "regression": regression}
    plan = make_plan("train-localizer", output_dir, choices, {**common, **settings})
    recipe = choose_recipe(plan, "localizer", RECIPES)
    box_training.refuse_classifier_settings(plan, recipe)
    source = open_boxes(data, plan.data_options).keep(classes, background=False)

    start = starting_point(choice)
    family = family_of(start.architecture)
    recipe = pretrained.with_earlier_size(plan, recipe, start)
    recipe = suitability.suited_to_network(plan, recipe, family, ("accuracy", "loss", "iou"))
    described = {"boxes": source.fingerprint()} | pretrained.describe_start(choice, start)
    run = open_run(plan, source, described | recipe.settings(), least_classes=1)
    if finished := finished_result(run):
        return finished
    recipe = suitability.suited_to_data(run, recipe)

    side, augmentation = recipe.image_size, recipe.augmentation
    cache_bytes = plan.options.cache_gb * 2**30
    rows = LocalizationRows(source, run.class_names, augmentation, side, cache_bytes)
    objective = Localization(
        box_training.color_augmenter(run, recipe),
        run.class_counts(),
        recipe.label_smoothing,
        recipe.balance_classes,
    )

    def build(measured: pretrained.LayerValues) -> keras.Model:
        classifier = pretrained.with_new_last_layer(start, recipe, len(run.class_names), side)
        per_class = plan.choices["regression"] == "per_class"
        built = with_regression(classifier, family, per_class, detects=False)
        pretrained.set_layer_values(built, measured)
        pretrained.freeze_for_mode(built, start, plan.choices["mode"])
        return built

    with building(plan.options.init_seed, "float32"):
        network = build({})  # Weights that do not fit must fail before the folder is claimed.
    is_resumed = plan.folder.has_checkpoint()
    with claimed(run, batch_size=recipe.batch_size):
        measured: pretrained.LayerValues = {}
        if not is_resumed:  # A checkpoint already holds these values.
            measured = box_training.measure_features(run, network, rows, objective)
            if len(run.class_names) > 1:
                measured |= fit_last_layer(run, network, rows, recipe.balance_classes)
        del network  # Training builds its own, on its devices and at its precision.
        network, history = fit(run, recipe, lambda: build(measured), objective, rows, rows)
        provenance = pretrained.provenance_of(start.provenance, recipe) | {
            "task": LOCALIZER,
            "side": side,
            "protocol": "center" if augmentation.crop == "scale" else "whole",
            "flip": augmentation.flip,
        }
        localizer = box_training.box_model(run, network, "softmax", provenance)
        return box_training.finish_boxes(run, source, BoxLocator([localizer]), history)
