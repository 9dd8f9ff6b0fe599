"""Training from scratch with the papers' recipes, or a modern one."""

import dataclasses
from typing import Any, Unpack

import keras

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location
from keras_deepconv.applications import assemble
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import Data
from keras_deepconv.errors import UsageError
from keras_deepconv.models.arguments import ModelChoice, OneModel, Preprocessing, choose_one
from keras_deepconv.models.loading import StartingPoint, starting_point
from keras_deepconv.networks import registry
from keras_deepconv.networks.blocks import Top
from keras_deepconv.records import KERAS_INPUT, Architecture
from keras_deepconv.training import classifiers, initialization, pretrained, suitability
from keras_deepconv.training.fitting import measured_colors
from keras_deepconv.training.plan import Plan, choose_recipe, make_plan
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import (
    START_DIGEST,
    RunResult,
    claimed,
    finished_result,
    open_run,
)
from keras_deepconv.training.settings import TrainingSettings, default, passed_only
from keras_deepconv.training.starts.known_network import interface_of_our_networks
from keras_deepconv.training.starts.own_model import OwnModel
from keras_deepconv.weights.assign import assign


@checks_types
def train(
    model: OneModel,
    data: Data,
    output_dir: Location,
    *,
    recipe: Recipe | Location | None = None,
    init_from: Location | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    image_size: int = default(224),
    seed: int = default(0),
    preprocessing: Preprocessing = None,
    **settings: Unpack[TrainingSettings],
) -> RunResult:
    """Trains a network from random weights, or your own Keras model as `fit` would.

    Calling the function again with the same `output_dir` resumes an interrupted run, and a larger
    `epochs` continues a finished one.

    Args:
        model: A network's name, such as "googlenet" or "vgg-a"; or your own Keras model or its
            `.keras` file. A copy of yours is trained, from its weights and with its frozen layers.
        data: Labelled photos: a folder, a table, `tfds:NAME`, `(images, labels)` arrays, a
            DataFrame or `(path, label)` pairs. A photo may have several labels.
        output_dir: The run folder: a local path, or `gs://...`.
        recipe: A recipe's name, a `Recipe`, or its JSON file. By default, that of the network's
            paper. "modern" suits small data sets, and is the default for your own model.
        init_from: A run folder to start from: of the same network, or of VGG A for a deeper VGG.
        epochs: The number of passes over the training photos. By default, the recipe's: 250 for
            GoogLeNet and 74 for VGG.
        batch_size: The number of photos in each step, over all devices. By default, the recipe's:
            32 for GoogLeNet and 256 for VGG.
        learning_rate: The rate before the schedule changes it. By default, the recipe's: 0.01 for
            both papers.
        image_size: The side of the network's input. Your own model keeps its own.
        seed: Decides the order of the photos, their augmentation and dropout.
        preprocessing: What your own model takes: "rgb", "unit", "caffe", "tf", "torch", or a
            function of RGB pixels. An untrained model does not need it.
        **settings: Any other setting of `TrainingSettings`, such as `strategy="mirrored"`.

    Returns:
        The run folder, the training history and the scores on the test split.

    Raises:
        UsageError: If a setting is wrong or has no effect, or `output_dir` holds another run.
        DataError: If the data cannot be read, or a class has no training photo.
        TrainingError: If the loss diverges, or many photos vanish during the run.

    Example:
        >>> result = keras_deepconv.train("vgg-a", "photos", "runs/a", recipe="modern", epochs=30)
        >>> result.test["top1"]
    """
    choice = choose_one(model, None, "train", preprocessing=preprocessing)
    common = passed_only(
        recipe=recipe,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        image_size=image_size,
        seed=seed,
    )
    plan = make_plan("train", output_dir, {}, {**common, **settings})
    if choice.request is None:
        if init_from is not None:
            raise UsageError("`init_from` has no effect on your own model, which has its weights.")
        return _train_own_model(plan, choice, data)
    if preprocessing is not None:
        raise UsageError("`preprocessing` has no effect on a network that is trained by name.")
    return _train_network(plan, choice.request, data, init_from)


def _train_own_model(plan: Plan, choice: ModelChoice, data: Data) -> RunResult:
    recipe = choose_recipe(plan, "modern")
    source = open_source(data, plan.data_options)
    start = OwnModel(choice)
    recipe = start.suited(plan, classifiers.suited_to_labels(plan, recipe, source))
    run = open_run(plan, source, start.settings() | recipe.settings())
    if finished := finished_result(run):
        return finished
    recipe = suitability.suited_to_data(run, recipe)
    start.require_classes(plan, run.class_names, source.is_multi_label)

    def build() -> keras.Model:
        return start.as_given(recipe, len(run.class_names))

    build()  # A layer that cannot be copied must fail before the folder is claimed.
    interface, provenance = (
        start.interface(recipe),
        pretrained.provenance_of(start.provenance, recipe),
    )
    with claimed(run, batch_size=recipe.batch_size):
        colors = measured_colors(run, recipe)
        network, history = classifiers.fit_classifier(
            run, recipe, build, interface, provenance, colors, is_users=True
        )
        return classifiers.finish_classifier(run, network, history, provenance)


def _train_network(
    plan: Plan, request: registry.Request, data: Data, init_from: Location | None
) -> RunResult:
    family = registry.family_of(request)
    recipe = choose_recipe(plan, family.recipe)
    source = open_source(data, plan.data_options)
    recipe = classifiers.suited_to_labels(plan, recipe, source)
    recipe = suitability.suited_to_network(plan, recipe, family)
    architecture = _choose_architecture(plan, request, recipe)
    network_name = registry.network_name(architecture)

    start = None
    described: dict[str, Any] = {"model": network_name, "init_from": None, START_DIGEST: None}
    if init_from is not None:
        start = starting_point(choose_one(init_from, None, "init_from"))
        described |= {"init_from": str(init_from), START_DIGEST: pretrained.digest_of_start(start)}
    run = open_run(plan, source, described | recipe.settings())
    if finished := finished_result(run):
        return finished
    recipe = suitability.suited_to_data(run, recipe)
    dropped = classifiers.report_dropped_classes(run, start.class_names if start else None)

    colors = measured_colors(run, recipe)
    if start is None:
        rgb_mean = colors.mean if colors else None
        normalization = initialization.normalization(recipe.initializer, rgb_mean)
    else:
        normalization = start.checkpoint.normalization

    def build() -> keras.Model:
        built = assemble.connect(
            keras.Input((recipe.image_size, recipe.image_size, 3)),
            architecture,
            Top(len(run.class_names), None, recipe.dropout, recipe.auxiliary_weight > 0),
            None if normalization == KERAS_INPUT else normalization,
            initializer=initialization.initializer(recipe.initializer),
            name=network_name.replace("-", "_"),
        )
        if start is not None:
            _copy_start(start, built, architecture, run.class_names)
        return built

    if start is not None:
        build()  # Weights that do not fit must fail before the folder is claimed.
    stored_colors = dataclasses.asdict(colors) if colors else None
    origin = (start.provenance if start else {}) | {"network": network_name}
    provenance = pretrained.provenance_of(origin, recipe)
    with claimed(run, batch_size=recipe.batch_size, colors=stored_colors):
        network, history = classifiers.fit_classifier(
            run, recipe, build, interface_of_our_networks(recipe), provenance, colors
        )
        return classifiers.finish_classifier(
            run, network, history, provenance, dropped_classes=dropped
        )


def _choose_architecture(plan: Plan, request: registry.Request, recipe: Recipe) -> Architecture:
    """The network has batch norm if either its name or the recipe asks for it."""
    if request.batch_norm and not recipe.batch_norm:
        plan.refuse_unused(["batch_norm"], "on a network that always has batch norm")
    wanted = dataclasses.replace(request, batch_norm=bool(request.batch_norm or recipe.batch_norm))
    return registry.NETWORKS[wanted.candidates()[0]]


def _copy_start(
    start: StartingPoint, model: keras.Model, architecture: Architecture, class_names: list[str]
) -> None:
    family, checkpoint, layers = registry.family_of(architecture), start.checkpoint, model.layers
    keeps_head = start.class_names == class_names and not family.has_tapped_head(checkpoint.layers)
    copied = family.copied_when_deepening.get(start.architecture.variant)
    if copied and architecture.variant != start.architecture.variant:
        names = {*copied, *(f"{name}_bn" for name in copied)}
        kept = {name: arrays for name, arrays in checkpoint.layers.items() if name in names}
        checkpoint = dataclasses.replace(checkpoint, layers=kept)
        layers = [layer for layer in layers if layer.name in names]
    assign(checkpoint, architecture, layers, new_head=not keeps_head)
