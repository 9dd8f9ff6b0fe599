"""Accuracy on labelled photos, under any protocol, for one model or an ensemble."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_deepconv._util.files import Location
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.source import SPLITS, TEST, VALIDATION, Items, Source
from keras_deepconv.detection.formats.opening import open_boxes
from keras_deepconv.errors import DataError, UsageError, require_choice, some_of, warn
from keras_deepconv.evaluation.class_evaluation import score_classes
from keras_deepconv.evaluation.reports import Report
from keras_deepconv.inference.runtimes.opening import EXPORTED_SUFFIXES, open_runtime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models.arguments import (
    ModelArgument,
    ModelChoice,
    WeightsArgument,
    choose_models,
)
from keras_deepconv.protocols import find_protocol
from keras_deepconv.weights import catalog


def evaluate(
    model: ModelArgument,
    data: Location,
    weights: WeightsArgument = None,
    *,
    protocol: str | None = None,
    scales: Sequence[int] | None = None,
    precision: str = "float32",
    batch_size: int | None = None,
    split: str | None = None,
    output_dir: Location | None = None,
    data_dir: Location | None = None,
    strategy: Any = "auto",
    runtime: str = "auto",
    proposals: Location | None = None,
) -> Report:
    """Scores a model on labelled photos, leaving out any that trained it or chose it.

    The arguments that it shares with `Classifier` mean the same.

    Args:
        data: A folder of class folders, a CSV of `file,label`, or `tfds:NAME`. A Pascal VOC
            folder is scored by mean average precision. A localiser or a detector takes boxes, as
            in `train_detector`.
        protocol: By default "center", or for a localiser the view that it was trained on.
        split: "train", "validation", "test" or "all". By default the data's own test split, or
            else its validation split, or else all of it.
        output_dir: Where to write predictions as CSV, a confusion matrix and the worst mistakes.
        data_dir: Where TFDS keeps its data sets.
        strategy: As in `train`.
        proposals: As in `Detector`.
    """
    choices = choose_models(model, weights)
    keras_choices = [choice for choice in choices if choice.suffix not in EXPORTED_SUFFIXES]
    devices, writes = _open_devices(strategy) if keras_choices else (None, True)
    folder = Path(output_dir).expanduser() if output_dir is not None and writes else None
    if keras_choices and _finds_boxes(keras_choices[0]):
        from keras_deepconv.detection.finders import open_finder

        if (batch_size, runtime) != (None, "auto"):
            raise UsageError("`batch_size` and `runtime` apply only to classifiers.")
        finder = open_finder(choices, protocol, scales, precision, proposals)
        return evaluate_boxes(finder, choices, data, data_dir, split, folder)
    if proposals is not None:
        raise UsageError("`proposals` apply only to detectors.")
    chosen_protocol = find_protocol(protocol or "center", scales)
    source = open_source(data, DataOptions(data_dir), multi_label=True)
    photos = _photos_to_score(source, split, folder)
    runtimes = [
        open_runtime(choice, precision, strategy=devices, runtime=runtime) for choice in choices
    ]
    return score_classes(
        Scorer(runtimes, chosen_protocol, batch_size),
        source,
        *photos,
        folder,
        seen=_seen_digests(keras_choices),
        published=_published(choices),
    )


def evaluate_classes(
    scorer: Scorer, choices: Sequence[ModelChoice], data: Location, data_dir: Location | None
) -> Report:
    """`evaluate` with its defaults, for models that are loaded already."""
    source = open_source(data, DataOptions(data_dir), multi_label=True)
    return score_classes(scorer, source, *_photos_to_score(source), seen=_seen_digests(choices))


def evaluate_boxes(
    finder: Any,
    choices: Sequence[ModelChoice],
    data: Location,
    data_dir: Location | None,
    split: str | None = None,
    folder: Path | None = None,
) -> Report:
    from keras_deepconv.detection.evaluation import score_boxes

    source = open_boxes(data, DataOptions(data_dir))
    if unknown := [name for name in source.class_names if not finder.classes.has(name)]:
        if len(unknown) == len(source.class_names):
            finder.classes.indices_of(unknown)  # Raises, with both lists of names.
        warn(f"The model has no class {some_of(unknown)}; those objects are not scored.")
    source.keep([name for name in source.class_names if name not in unknown], finder.detects)
    photos = _photos_to_score(source, split, folder)
    return score_boxes(finder, source, *photos, folder, _seen_digests(choices))


def _finds_boxes(choice: ModelChoice) -> bool:
    from keras_deepconv.models.kinds import CLASSIFIER
    from keras_deepconv.models.loading import task_of

    return task_of(choice) != CLASSIFIER


def _photos_to_score(
    source: Source, split: str | None = None, folder: Path | None = None
) -> tuple[Items, int | None, str]:
    """The photos, their number if it is known, and their split's name."""
    split = _choose_split(source, split)
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)  # Fail before the work, not after.
    if split == "all":
        return source.items(), len(source), split
    return source.items(split), None, split


def _open_devices(strategy: Any) -> tuple[Any, bool]:
    """The strategy to spread batches over, if any, and whether this process writes."""
    from keras_deepconv import strategies

    opened = strategies.open_strategy(strategy)
    spreads = opened.num_replicas_in_sync > 1 or strategies.is_tpu(opened)
    return opened if spreads else None, strategies.is_chief(opened)


def _choose_split(source: Source, split: str | None) -> str:
    given = source.given_splits()
    if split is None:
        return next((name for name in (TEST, VALIDATION) if name in given), "all")
    require_choice("split", split, (*SPLITS, "all"))
    if split != "all" and split not in given:
        raise DataError(f"{source.location} has no {split} split of its own; drop `split`.")
    return split


def _seen_digests(choices: Sequence[ModelChoice]) -> set[str]:
    if not choices:
        return set()
    from keras_deepconv.models.loading import run_folder_of

    runs = (run_folder_of(choice) for choice in choices)
    return {digest for run in runs if run is not None for digest in run.seen_digests()}


def _published(choices: Sequence[ModelChoice]) -> list[dict[str, Any]]:
    return [
        {"model": choice.name, "protocol": score.protocol, "reported_by": score.reported_by}
        | {"top1": score.top1 / 100, "top5": score.top5 / 100}
        for choice in choices
        if choice.request and choice.weights in catalog.WEIGHTS_NAMES
        for score in catalog.find_weights(choice.request, str(choice.weights)).scores
    ]
