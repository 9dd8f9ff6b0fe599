"""What every job that trains shares: the way from a network and its photos to a saved model."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv.data.feeding.augmenter import Augmenter
from keras_deepconv.data.feeding.class_feeds import EvaluationFeed, TrainingFeed
from keras_deepconv.data.feeding.color_statistics import ColorStatistics, color_statistics
from keras_deepconv.data.source import TEST, TRAIN, VALIDATION, Items
from keras_deepconv.errors import DataError, UsageError, require_choice, warn
from keras_deepconv.evaluation.class_evaluation import score_classes
from keras_deepconv.evaluation.reports import Report
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models import saved
from keras_deepconv.models.run_folder import MODEL
from keras_deepconv.networks.blocks import Top
from keras_deepconv.networks.googlenet import AUXILIARY_MIN_SIDE
from keras_deepconv.passes.winograd_rewrite import winograd_for_training
from keras_deepconv.protocols import CENTER, DEFAULT_SCALE
from keras_deepconv.records import Architecture
from keras_deepconv.training.drivers import driver_for
from keras_deepconv.training.history import History
from keras_deepconv.training.initialization import building
from keras_deepconv.training.learner import Learner
from keras_deepconv.training.loop import Loop
from keras_deepconv.training.objectives import Classification, Objective
from keras_deepconv.training.options import POLICIES, RunOptions
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import Run, RunResult

_OPTION_NAMES = {field.name for field in dataclasses.fields(RunOptions)}
_VALIDATION_SHARE_OF_CACHE = 0.1


def split_settings(recipe: Recipe, settings: dict[str, Any]) -> tuple[Recipe, RunOptions]:
    """Sorts keyword arguments into changes to `recipe` and options of the run."""
    options = {name: value for name, value in settings.items() if name in _OPTION_NAMES}
    changes = {name: value for name, value in settings.items() if name not in options}
    return recipe.replace(**changes), RunOptions(**options)


def suited_to(recipe: Recipe, architecture: Architecture, command: str) -> Recipe:
    """`recipe` as it applies to one network and job."""
    if command != "train-localizer":
        require_choice("monitor", recipe.monitor, ("accuracy", "loss"))
    if recipe.auxiliary_weight and command not in ("train", "finetune"):
        raise UsageError("Only classifiers have auxiliary heads; set `auxiliary_weight` to 0.")
    if architecture.family == "vgg":
        return recipe.replace(auxiliary_weight=0.0)
    if recipe.auxiliary_weight and recipe.image_size < AUXILIARY_MIN_SIDE:
        raise UsageError(
            f"The auxiliary heads need an `image_size` of at least {AUXILIARY_MIN_SIDE}; "
            "raise it, or set auxiliary_weight to 0."
        )
    return recipe


def top_for(recipe: Recipe, classes: int) -> Top:
    return Top(classes, None, recipe.dropout, recipe.auxiliary_weight > 0)


def fit_batch_size(recipe: Recipe, photos: int, options: RunOptions, strategy: Any) -> Recipe:
    """`recipe`, with its batch cut down to the number of training photos if it is larger."""
    unit = strategy.num_replicas_in_sync * options.accumulation_steps
    if recipe.batch_size % unit:
        raise UsageError(
            f"`batch_size` {recipe.batch_size} must be a multiple of {unit}: "
            f"{strategy.num_replicas_in_sync} device(s) x {options.accumulation_steps} "
            "accumulation step(s)."
        )
    if photos < unit:
        raise DataError(f"{photos} training photos cannot be divided into {unit} pieces.")
    return recipe.replace(batch_size=min(recipe.batch_size, photos // unit * unit))


def validation_scale(recipe: Recipe) -> int:
    """The Q at which the model is validated and, by default, used: its smallest S."""
    augmentation = recipe.augmentation
    return augmentation.scales[0] if augmentation.crop == "scale" else DEFAULT_SCALE


def measured_colors(run: Run, recipe: Recipe) -> ColorStatistics | None:
    """The training photos' own statistics, where the recipe asks for them."""
    from_data = recipe.augmentation.color_statistics == "data"
    return color_statistics(run.photos(TRAIN)) if from_data else None


def fit(
    run: Run,
    strategy: Any,
    recipe: Recipe,
    build: Callable[[], keras.Model],
    objective: Objective,
    feeds: tuple[Any, Any],
    score_start: bool = False,
) -> tuple[keras.Model, History]:
    """Trains `build()`, and returns it in float32 on one device, with its best epoch's weights."""
    options = run.options
    with strategy.scope(), building(options.init_seed, POLICIES[options.precision]):
        model = build()
        on_gpu = strategies.has_accelerator(strategy) and not strategies.is_tpu(strategy)
        xla = on_gpu if options.xla is None else options.xla
        learner = Learner(
            model if xla or strategies.has_accelerator(strategy) else winograd_for_training(model),
            objective,
            recipe,
            strategy,
            feeds[0].steps_per_epoch,
            options.accumulation_steps,
            scale_loss=options.precision == "float16",
            xla=xla,
        )

    def on_epoch(history: History) -> None:
        run.report(history)
        if len(history.epochs) % 10 == 0:  # Drawing takes longer than a small run's epoch.
            run.draw_curves(history)

    driver = options.driver or driver_for(strategy)
    loop = Loop(learner, *feeds, run.folder, driver, on_epoch)
    loop.run(score_start)
    run.draw_curves(loop.history)

    best = dict(zip(map(id, learner.model_variables), loop.best_values(), strict=True))
    values = [best[id(w)] if id(w) in best else w.numpy() for w in model.weights]
    if options.precision != "float32" or strategy is not tf.distribute.get_strategy():
        with building(options.init_seed, "float32"):
            model = build()
    model.set_weights(values)
    return model, loop.history


def fit_classifier(
    run: Run,
    strategy: Any,
    recipe: Recipe,
    build: Callable[[], keras.Model],
    colors: ColorStatistics | None,
    score_start: bool = False,
) -> tuple[keras.Model, History]:
    options, side = run.options, recipe.image_size
    budget = options.cache_gb * 2**30
    reserved = budget * _VALIDATION_SHARE_OF_CACHE
    training = TrainingFeed(
        run.photos(TRAIN),
        recipe.augmentation,
        side,
        recipe.batch_size,
        options.seed,
        budget - reserved,
    )
    validation = EvaluationFeed(
        run.photos(VALIDATION),
        side,
        recipe.batch_size // options.accumulation_steps,
        validation_scale(recipe),
        reserved,
    )
    objective = Classification(
        Augmenter(recipe.augmentation, side, colors.components if colors else None),
        [run.counts[name] for name in run.class_names],
        recipe.label_smoothing,
        recipe.auxiliary_weight,
        recipe.balance_classes,
    )
    return fit(run, strategy, recipe, build, objective, (training, validation), score_start)


def finish_classifier(
    run: Run, model: keras.Model, history: History, provenance: dict[str, Any]
) -> RunResult:
    final = saved.with_info(model, run.class_names, provenance, run.source.is_multi_label)

    def test(items: Items, count: int, folder: Path) -> Report:
        scorer = Scorer([KerasRuntime(saved.label(final, run.folder.location))], CENTER)
        return score_classes(scorer, run.source, items, count, TEST, folder, run.class_names)

    return finish(run, final, history, test)


def finish(
    run: Run, model: keras.Model, history: History, test: Callable[[Items, int, Path], Report]
) -> RunResult:
    """Has `test` score the test photos into a folder, saves `model`, and ends the run."""
    if not run.writes:
        return run.report(history)
    for layer in model.layers:
        layer.trainable = True
    scores = None
    if tested := run.photos(TEST).examples:
        with run.folder.filling() as scratch:
            report = test(run.source.read(tested), len(tested), scratch)
        saved.add_provenance(model, test=report.headline())
        scores = dataclasses.asdict(report)
    else:
        warn("There are no test photos, so this run reports no accuracy.")
    with run.folder.writing(MODEL) as draft:
        model.save(draft)
    return run.report(history, finished=True, test=scores)
