"""The first step of every training function: from its arguments to the settings of a run.

A setting comes from the caller if it was passed, or else from the run that is being resumed, or
else from the defaults. A run therefore resumes as it began, even after a default has changed.
"""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv._util.argument_types import require_types
from keras_deepconv._util.files import Location
from keras_deepconv._util.progress import log
from keras_deepconv.data.options import DataOptions
from keras_deepconv.errors import UsageError, some_of
from keras_deepconv.models.run_folder import RunFolder
from keras_deepconv.training.callback_checks import rate_setter, require_usable
from keras_deepconv.training.options import RESULT_OPTIONS, RunOptions
from keras_deepconv.training.recipes import (
    AUGMENTATION_FIELDS,
    RECIPE_FIELDS,
    RECIPES,
    Recipe,
    read_recipe,
)
from keras_deepconv.training.settings import TrainingSettings, passed_only, plain_values

_OPTION_FIELDS = tuple(field.name for field in dataclasses.fields(RunOptions))
_DATA_FIELDS = tuple(field.name for field in dataclasses.fields(DataOptions))
_SGD_RATE_OVER_ADAMS = 30  # It gives the usual 1e-4 for fine-tuning, and 7e-4 from scratch.
_ADAM_WEIGHT_DECAY = 0.004  # Keras's default.
_RECIPE_SETTINGS = (*RECIPE_FIELDS, *AUGMENTATION_FIELDS)


@dataclass(frozen=True)
class Plan:
    """Where and how a run will be carried out. Making a plan writes nothing.

    Attributes:
        choices: The command's own settings, such as `mode`.
        passed: The settings that the caller passed, among them `recipe`.
        earlier: The `settings.json` of the run that is already in the folder, if there is one.
        inherited: The settings of that run which stand in for any that were not passed.
    """

    command: str
    folder: RunFolder
    choices: dict[str, Any]
    options: RunOptions
    data_options: DataOptions
    strategy: tf.distribute.Strategy
    passed: dict[str, Any]
    earlier: dict[str, Any] | None
    inherited: dict[str, Any]

    @property
    def writes(self) -> bool:
        """Whether this process writes the results. In a cluster, only one does."""
        return strategies.is_chief(self.strategy)

    @property
    def first_epochs(self) -> int | None:
        """The `epochs` that the run in the folder began with, before it was given any more."""
        if self.earlier is None:
            return None
        return self.earlier.get("first_epochs", self.earlier["settings"].get("epochs"))

    def is_open(self, *names: str) -> bool:
        """Whether neither the caller nor an earlier run has decided any of these settings."""
        return not any(name in self.passed or name in self.inherited for name in names)

    def refuse_unused(self, names: Iterable[str], because: str) -> None:
        """Refuses those of `names` that were passed. `because` completes "has no effect ..."."""
        unused = [f"`{name}`" for name in names if name in self.passed]
        if len(unused) == 1:
            raise UsageError(f"{unused[0]} has no effect {because}; leave it out.")
        if unused:
            raise UsageError(f"{', '.join(unused)} have no effect {because}; leave them out.")


def make_plan(
    command: str, output_dir: Location, choices: Mapping[str, Any], settings: Mapping[str, Any]
) -> Plan:
    """Sorts a training function's arguments, and opens its devices.

    Args:
        choices: The command's own arguments, with their defaults where they were not passed.
        settings: The other arguments that were passed: `recipe`, and `TrainingSettings`.
    """
    known = {"recipe", *_RECIPE_SETTINGS, *_OPTION_FIELDS, *_DATA_FIELDS}
    if unknown := sorted(set(settings) - known):
        raise UsageError(f"`{command}` has no setting {some_of(unknown)}.")
    require_types(settings, TrainingSettings.__annotations__)
    passed = passed_only(**choices) | dict(settings)
    callbacks = passed.get("callbacks")
    if callbacks is None or (isinstance(callbacks, list | tuple) and not callbacks):
        passed.pop("callbacks", None)
    options = RunOptions(**_among(passed, _OPTION_FIELDS))
    # A cluster has to be joined before any other TensorFlow work, which includes reading files.
    strategy = strategies.open_strategy(options.strategy)
    require_usable(options.callbacks, strategy)

    folder = RunFolder(output_dir)
    earlier = folder.read_settings()
    inherited = _inheritance(folder, earlier, command, passed)
    return Plan(
        command,
        folder,
        choices=plain_values(choices) | _among(inherited | passed, choices),
        options=dataclasses.replace(options, **_among(inherited, RESULT_OPTIONS)),
        data_options=DataOptions(**_among(inherited | passed, _DATA_FIELDS)),
        strategy=strategy,
        passed=passed,
        earlier=earlier,
        inherited=inherited,
    )


def choose_recipe(plan: Plan, default_name: str, known: Mapping[str, Recipe] = RECIPES) -> Recipe:
    """The recipe that was passed, or else the one called `default_name`, with its changes."""
    chosen = read_recipe(plan.passed.get("recipe", default_name), known)
    recipe = chosen.replace(**_among(plan.inherited, _RECIPE_SETTINGS))
    recipe = recipe.replace(**_among(plan.passed, _RECIPE_SETTINGS))
    if recipe.optimizer == "adamw" and chosen.optimizer != "adamw":
        recipe = _with_adam_defaults(plan, recipe)
    if setter := rate_setter(plan.options.callbacks):
        recipe = _without_schedule(plan, recipe, setter)
    return recipe


def _with_adam_defaults(plan: Plan, recipe: Recipe) -> Recipe:
    """The rate and the decay of a recipe for SGD would not suit AdamW."""
    defaults = {
        "learning_rate": float(f"{recipe.learning_rate / _SGD_RATE_OVER_ADAMS:.2g}"),
        "weight_decay": _ADAM_WEIGHT_DECAY,
    }
    changes = {name: value for name, value in defaults.items() if plan.is_open(name)}
    for name, value in changes.items():
        log.info("With AdamW, the default %s is %g.", name, value)
    return recipe.replace(**changes)


def _without_schedule(plan: Plan, recipe: Recipe, callback: str) -> Recipe:
    """Leaves the learning rate to a callback."""
    flat = {"schedule": "constant", "warmup_epochs": 0.0}
    if conflicts := [n for n in flat if not plan.is_open(n) and getattr(recipe, n) != flat[n]]:
        name = conflicts[0]
        raise UsageError(
            f"The callback {callback} sets the learning rate, and so does "
            f"{name}={getattr(recipe, name)!r}. Drop one of them."
        )
    log.info("The callback %s takes the place of the learning rate's schedule.", callback)
    return recipe.replace(**flat)


def _inheritance(
    folder: RunFolder, earlier: dict[str, Any] | None, command: str, passed: Mapping[str, Any]
) -> dict[str, Any]:
    if earlier is None or earlier["settings"].get("command") != command:
        return {}
    withheld = set(passed)
    # A recipe that is given as an object or a file states every one of its settings.
    if "recipe" in passed and passed["recipe"] != earlier["settings"].get("name"):
        withheld |= set(_RECIPE_SETTINGS)
    if folder.is_finished():
        # Dropping a flag from a finished run's command asks for a different run, and is refused.
        dropped = set(earlier.get("passed", ())) - set(passed)
        withheld |= dropped
        if "recipe" in dropped:
            withheld |= set(_RECIPE_SETTINGS)
        if "augmentation" in dropped:
            withheld |= set(AUGMENTATION_FIELDS)
    stored = earlier["settings"] | earlier.get("data_options", {})
    return {name: value for name, value in stored.items() if name not in withheld}


def _among(settings: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in names}
