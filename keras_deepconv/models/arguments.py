"""Reads the arguments that every job takes to choose its models. Imports no TensorFlow."""

import dataclasses
import os
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from keras_deepconv._util.files import Location, is_remote, local_path
from keras_deepconv.errors import UsageError
from keras_deepconv.models.class_names import ClassNames as ClassNames
from keras_deepconv.models.class_names import read_class_names
from keras_deepconv.models.exports import is_address, version_in
from keras_deepconv.networks import registry
from keras_deepconv.records import CONVENTIONS
from keras_deepconv.weights.catalog import WEIGHTS_NAMES


class KerasModel(Protocol):
    """A `keras.Model`, described so that naming this type does not import Keras."""

    name: str

    @property
    def layers(self) -> Sequence[Any]: ...


OneModel = Location | KerasModel  # A network's name, a run folder, a saved file or a Keras model.
ModelArgument = OneModel | Sequence[OneModel]
Preprocessing = str | Callable[[Any], Any] | None
WeightsArgument = Location | Sequence[Location | None] | None


@dataclass(frozen=True)
class ModelChoice:
    """One model: a network with its `weights`, or else `saved`, a path or a Keras model."""

    name: str
    request: registry.Request | None = None
    weights: Location | None = None
    saved: Any = None
    preprocessing: Preprocessing = None
    class_names: ClassNames = None

    @property
    def suffix(self) -> str:
        return Path(self.saved).suffix.lower() if isinstance(self.saved, str) else ""

    @property
    def is_served(self) -> bool:
        """Whether it is the folder of a SavedModel, or the address of a server."""
        return is_address(self.saved) or version_in(self.saved) is not None

    @property
    def has_published_weights(self) -> bool:
        """Whether `weights` is a catalogue name, which never means a file or folder so named."""
        return isinstance(self.weights, str) and self.weights in WEIGHTS_NAMES


def choose_models(
    model: ModelArgument,
    weights: WeightsArgument = None,
    *,
    preprocessing: Preprocessing | Sequence[Preprocessing] = None,
    class_names: ClassNames = None,
) -> list[ModelChoice]:
    """Pairs each model with the arguments that apply to it.

    Args:
        weights: One for each model, or one for each network among them.
        preprocessing: One for all the models, or a list with one (or None) for each.
    """
    choices = [_choose(one) for one in (model if isinstance(model, list | tuple) else [model])]
    if not choices:
        raise UsageError("`model` is an empty list.")
    names = read_class_names(class_names)
    arguments = zip(
        choices,
        _weights_for_each(choices, weights),
        _preprocessing_for_each(len(choices), preprocessing),
        strict=True,
    )
    return [
        dataclasses.replace(choice, weights=its_weights, preprocessing=stated, class_names=names)
        for choice, its_weights, stated in arguments
    ]


def choose_one(
    model: ModelArgument,
    weights: WeightsArgument,
    job: str,
    *,
    preprocessing: Preprocessing = None,
    class_names: ClassNames = None,
) -> ModelChoice:
    """`choose_models` for a `job` that takes no ensemble."""
    choice, *others = choose_models(
        model, weights, preprocessing=preprocessing, class_names=class_names
    )
    if others:
        raise UsageError(f"`{job}` takes one model.")
    return choice


def _weights_for_each(choices: Sequence[ModelChoice], weights: Any) -> list[Location | None]:
    if isinstance(weights, list | tuple):
        given = list(weights)
    else:
        given = [] if weights is None else [weights]
    networks = [index for index, choice in enumerate(choices) if choice.request]
    if given and len(given) not in (len(choices), len(networks)):
        raise UsageError(
            f"Give `weights` once for each network, in the same order; received {len(given)} "
            f"for {len(networks)}."
        )
    positions = range(len(choices)) if len(given) == len(choices) else networks
    by_position = {index: one for index, one in zip(positions, given, strict=False) if one}
    for index, one in by_position.items():
        if index not in networks:
            raise UsageError(f"{choices[index].name} holds its own weights; drop `weights`.")
        local_path(one, "weights")
    by_position = dict.fromkeys(networks, "imagenet") | by_position
    return [by_position.get(index) for index in range(len(choices))]


def _preprocessing_for_each(count: int, preprocessing: Any) -> list[Preprocessing]:
    if not isinstance(preprocessing, list | tuple):
        preprocessing = [preprocessing] * count
    if len(preprocessing) != count:
        raise UsageError(
            f"Give `preprocessing` once, or once for each model; received {len(preprocessing)} "
            f"for {count}."
        )
    for one in preprocessing:
        is_named = isinstance(one, str) and one in CONVENTIONS
        if not (one is None or is_named or callable(one)):
            raise UsageError(
                f"`preprocessing` must be one of {', '.join(map(repr, CONVENTIONS))}, or a "
                f"function of RGB pixels; received {one!r}."
            )
    return list(preprocessing)


def _choose(model: Any) -> ModelChoice:
    if hasattr(model, "layers") and hasattr(model, "predict_step") and not isinstance(model, type):
        return ModelChoice(model.name, saved=model)
    if not isinstance(model, str | os.PathLike):
        raise UsageError(
            f"`model` must be a name, a path or a Keras model; received {reprlib.repr(model)}."
        )
    if is_remote(model):
        return ModelChoice(str(model), saved=str(model))
    path = local_path(model, "model")
    if isinstance(model, str) and (request := registry.request_for(model)):
        if (path / "settings.json").is_file():
            raise UsageError(
                f"{model!r} is both a network and a run folder here. Write ./{model} for the run, "
                "or start from another folder for the network."
            )
        return ModelChoice(model, request)
    if not path.exists():
        raise UsageError(
            f"`model` {str(model)!r} is no run folder, saved file or network. The networks are "
            "googlenet, vgg11, vgg13, vgg16, vgg19 and more: see `keras-deepconv models`."
        )
    return ModelChoice(str(model), saved=str(path))
