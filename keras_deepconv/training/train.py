"""Training from scratch with the papers' recipes, or a modern one."""

import dataclasses
from typing import Any

import keras

from keras_deepconv import strategies
from keras_deepconv._util.files import Location
from keras_deepconv.applications import assemble
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from keras_deepconv.errors import UsageError
from keras_deepconv.models.arguments import choose_models
from keras_deepconv.models.loading import StartingPoint, starting_point
from keras_deepconv.networks import registry
from keras_deepconv.records import KERAS_INPUT, Architecture
from keras_deepconv.training import fitting, initialization
from keras_deepconv.training.recipes import Recipe, find_recipe
from keras_deepconv.training.runs import Run, RunResult
from keras_deepconv.weights.assign import assign, reads_stages


def train(
    model: str,
    data: Location,
    output_dir: Location,
    *,
    recipe: Recipe | Location | None = None,
    init_from: Location | None = None,
    **settings: Any,
) -> RunResult:
    """Trains a network from random weights. Calling it again resumes an interrupted run.

    Args:
        model: A network's name, such as "googlenet" or "vgg-a".
        data: A folder of class folders, a CSV of `file,label`, or `tfds:NAME`.
        output_dir: The run folder: a local path, or `gs://...`.
        recipe: A name, a `Recipe` or its JSON file. By default, the network's paper's.
        init_from: A run folder to start from: of the same network, or of VGG A for a deeper VGG.
        settings: Changes to the recipe, such as `epochs=10`, and any of `RunOptions`.
    """
    request = registry.request_for(model) if isinstance(model, str) else None
    if request is None:
        raise UsageError(f"`model` must be one of {', '.join(registry.NETWORKS)}; got {model!r}.")
    chosen, options = fitting.split_settings(find_recipe(recipe or request.family), settings)
    architecture = _architecture(request, chosen)
    chosen = fitting.suited_to(chosen, architecture, "train")
    strategy = strategies.open_strategy(options.strategy)
    start = None if init_from is None else starting_point(choose_models(init_from)[0])

    network = registry.network_name(architecture)
    described = {"command": "train", "model": network, "init_from": init_from and str(init_from)}
    run = Run(
        output_dir,
        open_source(data, DataOptions(options.data_dir)),
        described | chosen.settings(),
        options,
    )
    if finished := run.finished_result():
        return finished
    chosen = fitting.fit_batch_size(chosen, run.counts.total(), options, strategy)
    colors = fitting.measured_colors(run, chosen)
    normalization = initialization.normalization(
        chosen.initializer, colors.mean if colors else None
    )
    if start is not None:
        normalization = start.checkpoint.normalization

    def build() -> keras.Model:
        built = assemble.connect(
            keras.Input((chosen.image_size, chosen.image_size, 3)),
            architecture,
            fitting.top_for(chosen, len(run.class_names)),
            None if normalization == KERAS_INPUT else normalization,
            initializer=initialization.initializer(chosen.initializer),
            name=network.replace("-", "_"),
        )
        if start is not None:
            is_new = start.class_names != run.class_names or reads_stages(start.checkpoint)
            _copy_start(start, built, architecture, new_head=is_new)
        return built

    if start is not None:
        build()  # A start that does not fit must fail before the folder is claimed.
    run.begin(strategy, batch_size=chosen.batch_size, colors=colors and dataclasses.asdict(colors))
    trained, history = fitting.fit_classifier(run, strategy, chosen, build, colors)
    provenance = (start.provenance if start else {}) | {
        "network": network,
        "recipe": chosen.name,
        "scale": fitting.validation_scale(chosen),
    }
    return fitting.finish_classifier(run, trained, history, provenance)


def _architecture(request: registry.Request, recipe: Recipe) -> Architecture:
    wanted = dataclasses.replace(request, batch_norm=bool(request.batch_norm or recipe.batch_norm))
    return registry.NETWORKS[wanted.candidates()[0]]


def _copy_start(
    start: StartingPoint, model: keras.Model, architecture: Architecture, new_head: bool
) -> None:
    checkpoint, layers = start.checkpoint, model.layers
    if start.architecture.variant == "A" and architecture.variant not in ("A", "paper"):
        copied = {
            name: arrays
            for name, arrays in checkpoint.layers.items()
            if name.removesuffix("_bn") in initialization.COPIED_FROM_A
        }
        checkpoint = dataclasses.replace(checkpoint, layers=copied)
        layers = [x for x in layers if x.name.removesuffix("_bn") in initialization.COPIED_FROM_A]
        architecture = dataclasses.replace(architecture, variant="A")
    assign(checkpoint, architecture, layers, new_head)
