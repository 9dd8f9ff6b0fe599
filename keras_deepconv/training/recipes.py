"""Everything that decides what a run learns, as frozen records. Imports no TensorFlow."""

import dataclasses
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from keras_deepconv._util import files
from keras_deepconv._util.format_versions import require_known_version
from keras_deepconv.errors import (
    UsageError,
    first_line,
    require_choice,
    require_count,
    require_fraction,
    some_of,
)
from keras_deepconv.images.augmentation import AUGMENTATIONS, PAPER_SIDE, Augmentation
from keras_deepconv.protocols import DEFAULT_SCALE, Scale

FORMAT_VERSION = 1
INITIALIZERS = ("paper", "glorot", "he", "orthogonal")


@dataclass(frozen=True)
class Recipe:
    """The optimiser, its schedule, and all else that decides what a run learns.

    Attributes:
        name: The built-in recipe that this one is, or was made from.
        augmentation: How the training photos are varied.
        epochs: The number of passes over the training photos.
        batch_size: The number of photos in each step, over all devices.
        learning_rate: The rate before the schedule changes it.
        momentum: The share of each step that carries over to the next; AdamW's `beta_1`.
        weight_decay: With SGD, as in Caffe and both papers, this times each kernel is added to its
            gradient. With AdamW, as in Keras, each weight shrinks by this times the rate.
        clip_norm: A longer gradient is shortened to this length; 0 for never. The papers have no
            such limit, but without it one bad step can switch a plain network off for good.
        schedule: "step" multiplies the rate by `decay_factor` every `decay_epochs`. "plateau" does
            so when validation has not improved for `patience` epochs, and ends the run at the
            fourth plateau. "cosine" falls to zero over `epochs`. "constant" keeps the rate.
        decay_factor: What the "step" and "plateau" schedules multiply the rate by.
        decay_epochs: The epochs between two cuts of the "step" schedule.
        patience: The epochs without a new best that make a plateau.
        warmup_epochs: The epochs over which the rate rises from zero.
        label_smoothing: The share of each target that is spread evenly over all classes.
        dropout: The rate before the dense layers, or None for the network's own rates.
        auxiliary_weight: The weight of each GoogLeNet auxiliary loss; 0 builds no such heads.
        average_decay: Of the Polyak average that is validated and saved; 0 keeps no average.
        balance_classes: Weigh each class equally, however many photos it has.
        monitor: What chooses the best epoch: validation "accuracy" or "loss", or another score
            that the training function documents.
        stop_after: Epochs without a new best that end the run; 0 for never. With a cosine
            schedule they count from its middle.
        batch_norm: Whether a new network gets batch norm.
        initializer: "paper" (normal, 0.01), "glorot", "he" or "orthogonal".
        image_size: The side of the network's input.
        optimizer: "sgd", with momentum, or "adamw".

    Raises:
        UsageError: If a value is out of its range.

    Example:
        >>> recipe = keras_deepconv.find_recipe("vgg").replace(epochs=40, flip=False)
        >>> keras_deepconv.train("vgg-a", "photos", "runs/a", recipe=recipe)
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
    optimizer: str = "sgd"

    def __post_init__(self) -> None:
        counts = {"epochs": 1, "batch_size": 1, "decay_epochs": 1, "patience": 1, "stop_after": 0}
        for name, least in (counts | {"image_size": 8}).items():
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
        require_choice("schedule", self.schedule, ("step", "plateau", "cosine", "constant"))
        require_choice("optimizer", self.optimizer, ("sgd", "adamw"))
        require_choice("initializer", self.initializer, INITIALIZERS)

    @property
    def validation_scale(self) -> Scale:
        """The short side Q at which the model is validated, and by default used: its smallest S."""
        if self.augmentation.crop == "stretch":
            return "whole"
        if self.augmentation.crop == "scale":
            return self.augmentation.scales[0]
        return DEFAULT_SCALE

    def replace(self, **changes: object) -> "Recipe":
        """Makes a copy with other values.

        Args:
            **changes: New values for any attributes of the recipe or of its `Augmentation`.
                `augmentation` may also be a name, such as "light".

        Returns:
            The new recipe.

        Raises:
            UsageError: If a name is unknown or a value is out of its range.

        Example:
            >>> keras_deepconv.find_recipe("modern").replace(epochs=30, augmentation="vgg")
        """
        if unknown := sorted(set(changes) - {*RECIPE_FIELDS, *AUGMENTATION_FIELDS}):
            raise UsageError(f"A recipe has no setting {some_of(unknown)}.")
        augmentation: Any = changes.pop("augmentation", self.augmentation)
        if not isinstance(augmentation, Augmentation):
            require_choice("augmentation", augmentation, AUGMENTATIONS)
            augmentation = AUGMENTATIONS[augmentation]
        of_augmentation: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in changes.items()
            if name in AUGMENTATION_FIELDS
        }
        of_recipe: dict[str, Any] = {
            name: value for name, value in changes.items() if name not in of_augmentation
        }
        augmentation = dataclasses.replace(augmentation, **of_augmentation)
        return dataclasses.replace(self, augmentation=augmentation, **of_recipe)

    def settings(self) -> dict[str, Any]:
        """Lists every setting, its augmentation's included.

        Returns:
            Each value under the name that `replace` and the command line use.

        Example:
            >>> keras_deepconv.find_recipe("vgg").settings()["scales"]
            (256, 256)
        """
        settings = dataclasses.asdict(self)
        augmentation = settings.pop("augmentation")
        return settings | augmentation

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the recipe as a JSON file, which `recipe=path` and `--recipe` read.

        Args:
            path: The file to write.

        Raises:
            UsageError: If `path` is not a local path.

        Example:
            >>> keras_deepconv.find_recipe("vgg").replace(epochs=40).save("mine.json")
        """
        files.write_text(files.local_path(path, "path"), self.to_json())

    def to_json(self) -> str:
        """Gives the text of the recipe's file.

        Returns:
            JSON with every setting and the format's version.

        Example:
            >>> print(keras_deepconv.find_recipe("vgg").to_json())
        """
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
    # The loss rises as the network grows confident, even while more of its answers are right.
    monitor="accuracy",
    stop_after=4,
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
    )
}


def read_recipe(recipe: Recipe | str | os.PathLike[str], known: Mapping[str, Recipe]) -> Recipe:
    """The recipe of this name among those that are `known`, or the one in this file."""
    if isinstance(recipe, Recipe):
        return recipe
    if isinstance(recipe, str) and recipe in known:
        return known[recipe]
    path = files.local_path(recipe, "recipe")
    if not path.is_file():
        raise UsageError(f"`recipe` {str(recipe)!r} is no file, nor one of {', '.join(known)}.")
    try:
        settings = json.loads(path.read_bytes())
        require_known_version(settings.pop("format_version", 1), FORMAT_VERSION, "It")
        require_choice("name", settings.get("name"), known)
        return known[settings["name"]].replace(**settings)
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"Cannot read the recipe {recipe}: {first_line(error)}.") from error
