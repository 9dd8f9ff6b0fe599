"""The steps that every run from pretrained weights shares."""

import dataclasses
from typing import Any

import keras
import numpy as np

from keras_deepconv._util.digests import digest_of_arrays, digest_of_values
from keras_deepconv.applications import assemble
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.loading import StartingPoint
from keras_deepconv.networks import registry
from keras_deepconv.networks.blocks import Top
from keras_deepconv.training.plan import Plan
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import START_DIGEST

MODES = ("head", "upper", "all")

# Weights by layer name, which were worked out from the data before training.
LayerValues = dict[str, list[np.ndarray]]


def digest_of_start(start: StartingPoint) -> str:
    """Identifies the starting weights by their content, whatever their path."""
    layers = start.checkpoint.layers
    arrays = (array for name in sorted(layers) for array in layers[name])
    # Kernels from Caffe and PyTorch are transposed views, and transposing VGG's takes seconds.
    as_stored = (array.T if array.flags.f_contiguous else array for array in arrays)
    normalization = dataclasses.asdict(start.checkpoint.normalization)
    return digest_of_values(digest_of_arrays(as_stored), normalization)


def describe_start(choice: ModelChoice, start: StartingPoint) -> dict[str, Any]:
    """The settings that say which pretrained network a run starts from."""
    return {
        "model": registry.network_name(start.architecture),
        "weights": str(choice.weights or choice.name),
        START_DIGEST: digest_of_start(start),
    }


def refuse_settings_for_new_networks(plan: Plan, recipe: Recipe) -> None:
    plan.refuse_unused(["initializer", "batch_norm"], "on a pretrained network")
    if recipe.augmentation.color == "none":
        plan.refuse_unused(["color_statistics"], "on a pretrained network with color='none'")


def with_earlier_size(plan: Plan, recipe: Recipe, start: StartingPoint) -> Recipe:
    """A network from an earlier run keeps that run's input size, unless another is asked for."""
    if start.side and plan.is_open("image_size"):
        return recipe.replace(image_size=start.side)
    return recipe


def with_new_last_layer(
    start: StartingPoint, recipe: Recipe, classes: int, side: int, reads_stages: bool = False
) -> keras.Model:
    """The pretrained network on inputs of `side`, with a new last layer that returns logits."""
    architecture = start.architecture
    top = Top(classes, None, recipe.dropout, recipe.auxiliary_weight > 0, reads_stages)
    request = registry.Request(architecture.family)
    return assemble.with_checkpoint(
        assemble.checked_input(request, top, None, (side, side, 3)),
        architecture,
        top,
        start.checkpoint,
        new_head=True,
        name=registry.network_name(architecture).replace("-", "_"),
    )


def set_layer_values(model: keras.Model, values: LayerValues) -> None:
    for name, arrays in values.items():
        model.get_layer(name).set_weights(arrays)


def freeze_for_mode(model: keras.Model, start: StartingPoint, mode: str) -> None:
    """Leaves the top and any new layers trainable, and then as much more as `mode` says."""
    family = registry.family_of(start.architecture)
    for layer in model.layers:
        if not layer.weights:
            continue
        is_head = layer.name in family.top_layers or layer.name not in start.checkpoint.layers
        is_upper = layer.name.startswith(family.upper_layers)
        is_trained = is_head or mode == "all" or (mode == "upper" and is_upper)
        # The batch statistics of a small new data set would undo the fitted last layer.
        layer.trainable = is_trained and not isinstance(layer, keras.layers.BatchNormalization)


def provenance_of(origin: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
    """What the trained model says about where it came from."""
    return origin | {"recipe": recipe.name, "scale": recipe.validation_scale}
