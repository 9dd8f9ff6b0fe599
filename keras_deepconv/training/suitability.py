"""Fits a recipe to its network and data, and refuses the settings that would have no effect."""

from collections.abc import Collection

from keras_deepconv.applications.assemble import MIN_SIDE
from keras_deepconv.data.source import TRAIN, VALIDATION
from keras_deepconv.errors import DataError, UsageError, require_choice, require_count
from keras_deepconv.networks.family import Family
from keras_deepconv.training.plan import Plan
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import Run

CLASSIFIER_MONITORS = ("accuracy", "loss")


def suited_to_network(
    plan: Plan, recipe: Recipe, family: Family, monitors: Collection[str] = CLASSIFIER_MONITORS
) -> Recipe:
    """`recipe` as it applies to one family. `monitors` are the scores that the run will have."""
    require_consistent(plan, recipe, monitors)
    require_count("image_size", recipe.image_size, MIN_SIDE)
    if not recipe.auxiliary_weight:
        return recipe
    if not family.auxiliary_layers:
        plan.refuse_unused(["auxiliary_weight"], "on a network without auxiliary heads")
        return recipe.replace(auxiliary_weight=0.0)
    if recipe.image_size < family.auxiliary_min_side:
        raise UsageError(
            f"The auxiliary heads need an `image_size` of at least {family.auxiliary_min_side}; "
            "raise it, or set auxiliary_weight to 0."
        )
    return recipe


def suited_to_data(run: Run, recipe: Recipe) -> Recipe:
    """`recipe`, with its batch cut down to the number of training photos if it is larger."""
    plan = run.plan
    if not run.photos(VALIDATION).examples:
        plan.refuse_unused(["monitor", "stop_after", "patience"], "without validation photos")

    devices, accumulation_steps = (
        plan.strategy.num_replicas_in_sync,
        plan.options.accumulation_steps,
    )
    unit, photos = devices * accumulation_steps, len(run.photos(TRAIN).examples)
    if recipe.batch_size % unit:
        raise UsageError(
            f"`batch_size` {recipe.batch_size} must be a multiple of {unit}: "
            f"{devices} device(s) x {accumulation_steps} accumulation step(s)."
        )
    if photos < unit:
        raise DataError(f"{photos} training photos cannot be divided into {unit} micro-batches.")
    return recipe.replace(batch_size=min(recipe.batch_size, photos // unit * unit))


def require_consistent(
    plan: Plan, recipe: Recipe, monitors: Collection[str] = CLASSIFIER_MONITORS
) -> None:
    """Refuses the settings that another setting of the same recipe switches off."""
    require_choice("monitor", recipe.monitor, monitors)
    crop, schedule = recipe.augmentation.crop, recipe.schedule
    if crop == "scale":
        plan.refuse_unused(["area", "aspect"], "with crop='scale'")
    else:
        plan.refuse_unused(["scales"], f"with crop={crop!r} (crop='scale' uses it)")
    unused_by_schedule = {
        "step": ["patience"],
        "plateau": ["decay_epochs"],
        "cosine": ["decay_factor", "decay_epochs", "patience"],
        "constant": ["decay_factor", "decay_epochs", "patience"],
    }
    plan.refuse_unused(unused_by_schedule[schedule], f"with schedule={schedule!r}")
