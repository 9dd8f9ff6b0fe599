"""The steps that `train`, `finetune` and `train_svm` share: fitting and finishing a classifier."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.feeding.augmenter import Augmenter
from keras_deepconv.data.feeding.class_feeds import CenterCrops, TrainingWindows
from keras_deepconv.data.feeding.color_statistics import ColorStatistics
from keras_deepconv.data.source import TEST, TRAIN, VALIDATION, Example, Source
from keras_deepconv.errors import ImageError, some_of, warn
from keras_deepconv.evaluation.class_evaluation import score_classes
from keras_deepconv.evaluation.metrics import best_f1_thresholds
from keras_deepconv.evaluation.reports import Report
from keras_deepconv.images.augmentation import AUGMENTATIONS
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models import saved
from keras_deepconv.models.seen_photos import SeenPhotos
from keras_deepconv.protocols import CENTER
from keras_deepconv.training.finishing import finish
from keras_deepconv.training.fitting import fit
from keras_deepconv.training.history import History
from keras_deepconv.training.objectives import (
    Classification,
    Interface,
    MultiLabelClassification,
    Objective,
)
from keras_deepconv.training.plan import Plan
from keras_deepconv.training.recipes import RECIPES, Recipe
from keras_deepconv.training.runs import Run, RunResult

_VALIDATION_SHARE_OF_CACHE = 0.1


def suited_to_labels(plan: Plan, recipe: Recipe, source: Source) -> Recipe:
    """`recipe` as it applies to data whose photos may have several labels."""
    if not source.is_multi_label:
        return recipe
    if recipe.balance_classes:
        plan.refuse_unused(["balance_classes"], "when photos have several labels")
    recipe = recipe.replace(balance_classes=False)
    given_recipe = plan.passed.get("recipe", recipe.name)
    is_built_in = isinstance(given_recipe, str) and given_recipe in RECIPES
    if not (is_built_in and plan.is_open("augmentation", "crop", "scales")):
        return recipe
    # A square crop of a wide photo can leave out what one of its labels is for.
    whole = AUGMENTATIONS["whole"]
    area = whole.area if plan.is_open("area") else recipe.augmentation.area
    return recipe.replace(crop=whole.crop, area=area)


def fit_classifier(
    run: Run,
    recipe: Recipe,
    build: Callable[[], keras.Model],
    interface: Interface,
    provenance: dict[str, Any],
    colors: ColorStatistics | None,
    score_start: bool = False,
    is_users: bool = False,
) -> tuple[keras.Model, History]:
    """Trains `build()`, which returns logits, on augmented crops of the training photos."""
    side, training_photos = recipe.image_size, run.photos(TRAIN)
    cache_bytes = run.plan.options.cache_gb * 2**30
    validation_bytes = cache_bytes * _VALIDATION_SHARE_OF_CACHE
    training_rows = TrainingWindows(
        training_photos, recipe.augmentation, side, cache_bytes - validation_bytes
    )
    validation_rows = CenterCrops(
        run.photos(VALIDATION), side, recipe.validation_scale, validation_bytes
    )
    augmenter = Augmenter(recipe.augmentation, side, colors.components if colors else None)
    objective: Objective
    if run.source.is_multi_label:
        shares = np.divide(run.class_counts(), len(training_photos.examples))
        objective = MultiLabelClassification(augmenter, shares, recipe.label_smoothing, interface)
    else:
        objective = Classification(
            augmenter,
            run.class_counts(),
            recipe.label_smoothing,
            interface,
            recipe.balance_classes,
        )
    with_answers = functools.partial(_with_answers, run, provenance=provenance)
    rows = (training_rows, validation_rows)
    return fit(run, recipe, build, objective, *rows, score_start, is_users, with_answers)


def report_dropped_classes(run: Run, earlier_classes: Sequence[str] | None) -> list[str]:
    """Names the classes that the starting model knows, and that this run's model will not."""
    dropped = [name for name in earlier_classes or () if name not in run.class_names]
    if dropped:
        warn(
            f"The new model will know only the classes of {run.source.location}, and no longer "
            f"{some_of(dropped)}. To keep those, add their photos to the data."
        )
    return dropped


def finish_classifier(
    run: Run, network: keras.Model, history: History, provenance: dict[str, Any], **facts: Any
) -> RunResult:
    """Gives `network` its probabilities and class names, then saves and tests it."""
    model = _with_answers(run, network, provenance)
    if run.source.is_multi_label and run.plan.writes:
        saved.add_provenance(model, thresholds=_choose_thresholds(run, model))

    def test(examples: Sequence[Example], seen: SeenPhotos, folder: Path) -> Report:
        items = run.source.read(examples)
        return score_classes(
            _scorer(run, model),
            run.source,
            items,
            len(examples),
            TEST,
            folder,
            run.class_names,
            seen=seen,
            held_out=True,
        )

    return finish(run, model, history, test, **facts)


def _with_answers(run: Run, network: keras.Model, provenance: dict[str, Any]) -> keras.Model:
    if run.source.is_multi_label:
        provenance = provenance | {"multi_label": True}
    return saved.with_info(network, run.class_names, provenance, run.source.is_multi_label)


def _scorer(run: Run, model: keras.Model) -> Scorer:
    return Scorer([KerasRuntime(saved.label(model, run.plan.folder.location))], CENTER)


def _choose_thresholds(run: Run, model: keras.Model) -> dict[str, float]:
    """For each class, the probability from which it counts as present, by validation F1."""
    photos = run.photos(VALIDATION)
    items = (
        (example, encoded, example.name) for example, encoded in run.source.read(photos.examples)
    )
    results = _scorer(run, model).score(items)
    scores, targets = [], []
    for example, result in progress_bar(results, "Choosing thresholds", len(photos.examples)):
        if isinstance(result, ImageError):
            run.lost.add(example, result)
        else:
            scores.append(result)
            targets.append(photos.targets_of(example))
    shape = (len(scores), len(run.class_names))
    thresholds = best_f1_thresholds(np.reshape(scores, shape), np.reshape(targets, shape))
    return dict(zip(run.class_names, thresholds.tolist(), strict=True))
