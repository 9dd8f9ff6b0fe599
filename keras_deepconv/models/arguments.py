"""Reads `model` and `weights`, which every job takes in the same forms."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_deepconv._util.files import Location
from keras_deepconv.errors import UsageError
from keras_deepconv.networks import registry

ModelArgument = Any  # A network's name, a run folder, a saved file, a Keras model; or a list.
Preprocessing = str | Callable[[Any], Any] | None
ClassNames = Sequence[str] | Location | None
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


def choose_models(
    model: ModelArgument,
    weights: WeightsArgument = None,
    *,
    preprocessing: Preprocessing = None,
    class_names: ClassNames = None,
) -> list[ModelChoice]:
    """Pairs models with weights: one for each model, or one for each network among them."""
    choices = [_choose(one) for one in (model if isinstance(model, list | tuple) else [model])]
    if not choices:
        raise UsageError("`model` is an empty list.")
    networks = [index for index, choice in enumerate(choices) if choice.request]
    given = [weights] if isinstance(weights, str | os.PathLike) else list(weights or ())
    if given and len(given) not in (len(choices), len(networks)):
        raise UsageError(
            f"Give `weights` once for each network, in the same order; received {len(given)} "
            f"for {len(networks)}."
        )
    paired = dict(zip(range(len(choices)) if len(given) == len(choices) else networks, given))  # noqa: B905
    for index, choice in enumerate(choices):
        if choice.request:
            choices[index] = ModelChoice(
                choice.name, choice.request, paired.get(index) or "imagenet"
            )
        elif paired.get(index):
            raise UsageError(f"{choice.name} holds its own weights; drop `weights`.")
    stated: dict[str, Any] = {"preprocessing": preprocessing, "class_names": class_names}
    return [dataclasses.replace(choice, **stated) for choice in choices]


def choose_one(
    model: ModelArgument,
    weights: WeightsArgument,
    job: str,
    *,
    preprocessing: Preprocessing = None,
    class_names: ClassNames = None,
) -> ModelChoice:
    choice, *others = choose_models(
        model, weights, preprocessing=preprocessing, class_names=class_names
    )
    if others:
        raise UsageError(f"`{job}` takes one model.")
    return choice


def _choose(model: Any) -> ModelChoice:
    if hasattr(model, "layers"):
        return ModelChoice(model.name, saved=model)
    if not isinstance(model, str | os.PathLike):
        raise UsageError(f"`model` must be a name, a path or a Keras model; received {model!r}.")
    if isinstance(model, str) and "://" in model:
        return ModelChoice(model, saved=model)
    path = Path(model).expanduser()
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
