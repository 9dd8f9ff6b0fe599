"""What every builder does: check its arguments, read the weights, and connect the graph."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from keras_deepconv._util.files import local_path
from keras_deepconv.errors import UsageError, require_choice, require_count, require_fraction
from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.layers.inputs import ADAPTER_NAME, InputAdapter
from keras_deepconv.networks import registry
from keras_deepconv.networks.auxiliary import AuxiliaryModel
from keras_deepconv.networks.blocks import Top
from keras_deepconv.networks.family import Family
from keras_deepconv.records import KERAS_INPUT, Architecture, Normalization
from keras_deepconv.weights import catalog
from keras_deepconv.weights.assign import architecture_for, assign
from keras_deepconv.weights.download import fetch_checkpoint
from keras_deepconv.weights.formats import read_checkpoint
from keras_deepconv.weights.formats.checkpoint import Checkpoint
from keras_deepconv.weights.records import Weights

WeightsArgument = str | os.PathLike[str] | None
Shape = tuple[int | None, ...]

MIN_SIDE = 32
_POOLINGS = {"avg": keras.layers.GlobalAveragePooling2D, "max": keras.layers.GlobalMaxPooling2D}


@contextlib.contextmanager
def dtype_policy(policy: str) -> Iterator[None]:
    """Sets the precision of the layers that are built inside, then puts the user's back."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def build(
    request: registry.Request,
    top: Top | None,
    weights: WeightsArgument,
    *,
    input_tensor: Any = None,
    input_shape: Shape | None = None,
    pooling: str | None = None,
    new_head: bool = False,
    initializer: Any = "glorot_uniform",
    name: str | None = None,
) -> keras.Model:
    # Arguments first, so that a mistake does not cost a download.
    require_choice("pooling", pooling, (None, *_POOLINGS))
    if top is not None:
        _check_top(top, weights, new_head)
    inputs = checked_input(request, top, input_tensor, input_shape)
    architecture, checkpoint = read_weights(request, weights, top, new_head)
    return with_checkpoint(
        inputs, architecture, top, checkpoint, pooling, new_head, initializer, name
    )


def with_checkpoint(
    inputs: Any,
    architecture: Architecture,
    top: Top | None,
    checkpoint: Checkpoint | None,
    pooling: str | None = None,
    new_head: bool = False,
    initializer: Any = "glorot_uniform",
    name: str | None = None,
) -> keras.Model:
    """The network on `inputs`, with the weights of `checkpoint` or else with random ones."""
    if checkpoint is None:
        return connect(inputs, architecture, top, None, pooling, initializer, name)
    family = registry.family_of(architecture)
    if top is not None and not new_head:
        top = dataclasses.replace(top, reads_stages=family.has_tapped_head(checkpoint.layers))
    normalization = None
    if _needs_adapter(checkpoint, family, inputs.shape[-1]):
        normalization = checkpoint.normalization
    # The scope holds back initialisation, so that loaded layers never draw and store random
    # weights, which for VGG would take seconds and half a gigabyte.
    with keras.StatelessScope():
        model = connect(inputs, architecture, top, normalization, pooling, initializer, name)
        is_source = any(inputs is source for source in model.inputs)
        users_layers = [] if is_source else keras.Model(model.inputs, inputs).layers
        our_layers = [layer for layer in model.layers if layer not in users_layers]
        assign(checkpoint, architecture, our_layers, new_head)
    return model


def connect(
    inputs: Any,
    architecture: Architecture,
    top: Top | None,
    normalization: Normalization | None,
    pooling: str | None = None,
    initializer: Any = "glorot_uniform",
    name: str | None = None,
) -> keras.Model:
    """The network on `inputs` with random weights, behind an adapter if given `normalization`."""
    x = inputs
    if normalization is not None:
        x = InputAdapter(**vars(normalization), name=ADAPTER_NAME)(x)
    outputs = registry.family_of(architecture).graph(x, architecture, top, initializer)
    if top is None and pooling is not None:
        outputs = _POOLINGS[pooling]()(outputs)
    elif top is not None and not top.has_main and pooling is not None:
        outputs["main"] = _POOLINGS[pooling]()(outputs["main"])
    sources = keras.utils.get_source_inputs(inputs)
    model_class = AuxiliaryModel if isinstance(outputs, dict) else keras.Model
    return model_class(sources[0] if len(sources) == 1 else sources, outputs, name=name)


def catalogue_record(request: registry.Request, weights: WeightsArgument) -> Weights | None:
    """The record that `weights` names; None for a file or for random weights."""
    if not isinstance(weights, str):
        return None
    if weights not in catalog.WEIGHTS_NAMES and _looks_like_a_file(weights):
        return None
    return catalog.find_weights(request, weights)


def _looks_like_a_file(weights: str) -> bool:
    return bool(Path(weights).suffix) or local_path(weights, "weights").is_file()


def read_weights(
    request: registry.Request, weights: WeightsArgument, top: Top | None, new_head: bool = False
) -> tuple[Architecture, Checkpoint | None]:
    if weights is None:
        return registry.NETWORKS[request.candidates()[0]], None
    if not isinstance(weights, str | os.PathLike):
        raise UsageError(f"`weights` must be None, a name or a file; received {weights!r}.")
    record = catalogue_record(request, weights)
    if record is None:
        checkpoint = read_checkpoint(local_path(weights, "weights"))
        return architecture_for(request, checkpoint), checkpoint
    if top is not None and top.classes != 1000 and not new_head:
        raise UsageError(
            f"`weights={weights!r}` has 1000 classes; received classes={top.classes}. "
            "Pass new_head=True to train a new classifier, or include_top=False."
        )
    return record.architecture, fetch_checkpoint(record, include_top=top is not None)


def _check_top(top: Top, weights: WeightsArgument, new_head: bool) -> None:
    require_count("classes", top.classes)
    if top.dropout is not None:
        require_fraction("dropout", top.dropout)
    trained_for = (keras.activations.softmax, keras.activations.linear)
    is_trained = weights is not None and not new_head
    if is_trained and keras.activations.get(top.activation) not in trained_for:
        raise UsageError(
            "With a pretrained classifier, `classifier_activation` must be 'softmax' or None; "
            f"received {top.activation!r}."
        )


def _needs_adapter(checkpoint: Checkpoint, family: Family, channels: int) -> bool:
    first = checkpoint.layers.get(family.first_convolution)
    trained_on_colour = first is not None and first[0].shape[2:3] == (3,)
    if trained_on_colour and channels not in (1, 3):
        raise UsageError(f"These weights take 3 channels, or 1 for grey; the input has {channels}.")
    return checkpoint.normalization != KERAS_INPUT or (trained_on_colour and channels == 1)


def checked_input(
    request: registry.Request, top: Top | None, tensor: Any, shape: Shape | None
) -> Any:
    """The Keras tensor to build on, from a builder's `input_tensor` and `input_shape`."""
    if keras.config.image_data_format() != "channels_last":
        raise UsageError(
            "These networks are channels-last only: call "
            "keras.config.set_image_data_format('channels_last') and transpose your images."
        )
    if tensor is not None:
        given = tuple(tensor.shape[1:])
        if shape is not None and not _compatible(tuple(shape), given):
            raise UsageError(f"`input_shape={shape}` contradicts `input_tensor`, which is {given}.")
        shape = given
    elif shape is None:
        shape = (None, None, 3) if top is None else (PAPER_SIDE, PAPER_SIDE, 3)
    shape = tuple(shape)

    if len(shape) != 3 or shape[2] is None:
        raise UsageError(f"`input_shape` must be (height, width, channels); received {shape}.")
    family = registry.family_of(request)
    has_auxiliary = top is not None and top.auxiliary
    least, purpose, without_dense_layers = MIN_SIDE, "", "include_top=False"
    if has_auxiliary:
        least, purpose = family.auxiliary_min_side, " for the auxiliary heads"
        without_dense_layers = "include_auxiliary=False"
    if any(side is not None and side < least for side in shape[:2]):
        raise UsageError(
            f"The input must be at least {least}x{least}{purpose}, channels last; received {shape}."
        )
    if None in shape and top is not None and (family.hidden_layers or has_auxiliary):
        raise UsageError(
            f"Dense layers need a fixed input size; received {shape}. Give both sides, or pass "
            f"{without_dense_layers}."
        )
    if tensor is None:
        return keras.Input(shape)
    return tensor if keras.backend.is_keras_tensor(tensor) else keras.Input(shape, tensor=tensor)


def _compatible(first: Shape, second: Shape) -> bool:
    return len(first) == len(second) and all(
        a is None or b is None or a == b for a, b in zip(first, second, strict=True)
    )
