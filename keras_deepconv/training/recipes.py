"""Everything that decides what a run learns, as frozen records. Imports no TensorFlow."""

import dataclasses
import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_deepconv._util import files
from keras_deepconv.errors import (
    UsageError,
    first_line,
    require_choice,
    require_count,
    require_fraction,
    some_of,
)
from keras_deepconv.images.augmentation import AUGMENTATIONS, PAPER_SIDE, Augmentation

FORMAT_VERSION = 1
INITIALIZERS = ("paper", "glorot", "he", "orthogonal")


@dataclass(frozen=True)
class Recipe:
    """SGD with momentum, and all that goes with it.

    Attributes:
        batch_size: Photos in each step, over all devices.
        weight_decay: As in Caffe and both papers: this times each kernel is added to its gradient.
        clip_norm: A longer gradient is shortened to this length; 0 for never. The papers have no
            such limit, but without it one bad step can switch a plain network off for good.
        schedule: "step" multiplies the rate by `decay_factor` every `decay_epochs`. "plateau" does
            so when validation has not improved for `patience` epochs, and ends the run at the
            fourth plateau. "cosine" falls to zero over `epochs`.
        dropout: None for the network's own rates.
        auxiliary_weight: The weight of each GoogLeNet auxiliary loss; 0 builds no such heads.
        average_decay: Of the Polyak average that is validated and saved; 0 keeps no average.
        balance_classes: Weigh each class equally, however many photos it has.
        monitor: What chooses the best epoch: validation "accuracy" or "loss", or a localiser's
            mean "iou".
        stop_after: Epochs without a new best that end the run; 0 for never. With a cosine
            schedule they count from its middle.
        initializer: "paper" (normal, 0.01), "glorot", "he" or "orthogonal".
    """

    name: str
    augmentation: Augmentation
    epochs: int
    batch_size: int
    learning_rate: float
    momentum: float = 0.9
    weight_decay: float = 0.0
    clip_norm: float = 0.0
    schedule: str = "cosine"
    decay_factor: float = 0.1
    decay_epochs: int = 8
    patience: int = 4
    warmup_epochs: float = 0.0
    label_smoothing: float = 0.0
    dropout: float | None = None
    auxiliary_weight: float = 0.0
    average_decay: float = 0.0
    balance_classes: bool = False
    monitor: str = "accuracy"
    stop_after: int = 0
    batch_norm: bool = False
    initializer: str = "glorot"
    image_size: int = PAPER_SIDE

    def __post_init__(self) -> None:
        counts = {"epochs": 1, "batch_size": 1, "decay_epochs": 1, "patience": 1, "stop_after": 0}
        for name, least in (counts | {"image_size": 32}).items():
            require_count(name, getattr(self, name), least)
        for name in ("momentum", "weight_decay", "label_smoothing", "average_decay", "dropout"):
            require_fraction(name, getattr(self, name) or 0)
        for name in (
            "learning_rate",
            "clip_norm",
            "decay_factor",
            "warmup_epochs",
            "auxiliary_weight",
        ):
            value = getattr(self, name)
            if not isinstance(value, int | float) or not 0 <= value < math.inf:
                raise UsageError(f"`{name}` must be a number of at least 0; received {value!r}.")
        require_choice("schedule", self.schedule, ("step", "plateau", "cosine"))
        require_choice("monitor", self.monitor, ("accuracy", "loss", "iou"))
        require_choice("initializer", self.initializer, INITIALIZERS)

    def replace(self, **changes: Any) -> "Recipe":
        """A copy with other values, for the recipe's fields and its augmentation's alike."""
        if unknown := sorted(set(changes) - {*RECIPE_FIELDS, *AUGMENTATION_FIELDS}):
            raise UsageError(f"A recipe has no setting {some_of(unknown)}.")
        augmentation = changes.pop("augmentation", self.augmentation)
        if isinstance(augmentation, str):
            require_choice("augmentation", augmentation, AUGMENTATIONS)
            augmentation = AUGMENTATIONS[augmentation]
        theirs = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in changes.items()
            if name in AUGMENTATION_FIELDS
        }
        ours = {name: value for name, value in changes.items() if name not in theirs}
        augmentation = dataclasses.replace(augmentation, **theirs)
        return dataclasses.replace(self, augmentation=augmentation, **ours)

    def settings(self) -> dict[str, Any]:
        """Every setting under the name that `replace` and the command line use."""
        ours = dataclasses.asdict(self)
        augmentation = ours.pop("augmentation")
        return ours | augmentation

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON that `recipe=path` reads."""
        files.write_text(Path(path), self.to_json())

    def to_json(self) -> str:
        return files.json_text({"format_version": FORMAT_VERSION} | self.settings())


RECIPE_FIELDS = tuple(field.name for field in dataclasses.fields(Recipe))
AUGMENTATION_FIELDS = tuple(field.name for field in dataclasses.fields(Augmentation))

_VGG = Recipe(  # Simonyan & Zisserman, section 3.1.
    "vgg",
    AUGMENTATIONS["vgg"],
    epochs=74,
    batch_size=256,
    learning_rate=1e-2,
    weight_decay=5e-4,
    clip_norm=5.0,
    schedule="plateau",
    dropout=0.5,
    initializer="he",
)
_FINETUNE = Recipe(
    "finetune",
    AUGMENTATIONS["finetune"],
    epochs=12,
    batch_size=16,
    learning_rate=3e-3,
    weight_decay=1e-4,
    clip_norm=10.0,
    dropout=0.5,
    average_decay=0.98,
    warmup_epochs=1,
    balance_classes=True,
    # Not the loss, which counts growing confidence against epochs that are right more often.
    monitor="accuracy",
    stop_after=4,
)
_DETECTOR = _FINETUNE.replace(
    name="detector",
    image_size=640,
    batch_size=2,
    dropout=0.2,
    balance_classes=False,
    monitor="loss",
)
RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(  # Szegedy et al., section 6; where it is silent, BVLC's replication.
            "googlenet",
            AUGMENTATIONS["googlenet"],
            epochs=250,
            batch_size=32,
            learning_rate=1e-2,
            weight_decay=2e-4,
            clip_norm=3.0,
            schedule="step",
            decay_factor=0.96,
            auxiliary_weight=0.3,
            average_decay=0.9999,
        ),
        _VGG,
        _VGG.replace(name="vgg-384", augmentation="vgg-384", learning_rate=1e-3),
        _VGG.replace(name="vgg-jitter", augmentation="vgg-jitter", learning_rate=1e-3),
        Recipe(
            "modern",
            AUGMENTATIONS["light"],
            epochs=60,
            batch_size=64,
            learning_rate=2e-2,
            weight_decay=5e-4,
            warmup_epochs=3,
            label_smoothing=0.1,
            dropout=0.2,
            batch_norm=True,
            initializer="he",
        ),
        _FINETUNE,
        _FINETUNE.replace(
            name="localizer",
            area=(0.3, 1.0),
            epochs=30,
            dropout=0.2,
            monitor="iou",
            stop_after=10,
        ),
        _DETECTOR,
        _DETECTOR.replace(  # R-CNN's 128 regions a step.
            name="detector-warp", image_size=PAPER_SIDE, epochs=4, batch_size=4, warmup_epochs=0.5
        ),
    )
}


def find_recipe(recipe: Recipe | str | os.PathLike[str]) -> Recipe:
    """A recipe by name, or from a file that `Recipe.save` wrote."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in RECIPES:
        return RECIPES[str(recipe)]
    if not Path(recipe).is_file():
        raise UsageError(f"`recipe` {str(recipe)!r} is no file, nor one of {', '.join(RECIPES)}.")
    try:
        settings = json.loads(Path(recipe).read_bytes())
        if settings.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise UsageError("its format is newer than this release; upgrade keras_deepconv")
        require_choice("name", settings.get("name"), RECIPES)
        return RECIPES[settings["name"]].replace(**settings)
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"Cannot read the recipe {recipe}: {first_line(error)}.") from error
