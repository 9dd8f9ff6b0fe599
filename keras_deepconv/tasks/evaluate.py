"""Accuracy on labelled photos, under any protocol, for one model or an ensemble."""

import dataclasses
import time
from collections.abc import Iterable, Iterator, Sequence, Set
from pathlib import Path
from typing import Any

from keras_deepconv import catalog
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.scan import content_of, digest_of, report_unreadable
from keras_deepconv.data.source import SPLITS, TEST, VALIDATION, Encoded, Example, Source
from keras_deepconv.errors import DataError, ImageError, require_choice, warn
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.parallel import map_ahead
from keras_deepconv.progress import progress_bar
from keras_deepconv.protocols import find_protocol
from keras_deepconv.tasks.evaluation_report import (
    Answer,
    Report,
    answer_of,
    summarize,
    summarize_multi_label,
    write_report,
)
from keras_deepconv.tasks.model_arguments import (
    Location,
    ModelArgument,
    ModelChoice,
    WeightsArgument,
    choose_models,
)
from keras_deepconv.tasks.runtimes import EXPORTED_SUFFIXES, open_runtime

_IMAGENET_VALIDATION = (50_000, 1000)  # Photos, classes.


def evaluate(
    model: ModelArgument,
    data: Location,
    weights: WeightsArgument = None,
    *,
    protocol: str = "center",
    scales: Sequence[int] | None = None,
    precision: str = "float32",
    batch_size: int | None = None,
    split: str | None = None,
    output_dir: Location | None = None,
    data_dir: Location | None = None,
    strategy: Any = "auto",
    runtime: str = "auto",
) -> Report:
    """Scores a model on labelled photos, leaving out any that trained it or chose it.

    The arguments that it shares with `Classifier` mean the same.

    Args:
        data: A folder of class folders, a CSV of `file,label`, or `tfds:NAME`. A Pascal VOC
            folder is scored by mean average precision.
        split: "train", "validation", "test" or "all". By default the data's own test split, or
            else its validation split, or else all of it.
        output_dir: Where to write predictions as CSV, a confusion matrix and the worst mistakes.
        data_dir: Where TFDS keeps its data sets.
        strategy: As in `train`.
    """
    chosen_protocol = find_protocol(protocol, scales)
    choices = choose_models(model, weights)
    keras_choices = [choice for choice in choices if choice.suffix not in EXPORTED_SUFFIXES]
    devices, writes = _open_devices(strategy) if keras_choices else (None, True)
    source = open_source(data, data_dir, multi_label=True)
    split = _choose_split(source, split)
    if output_dir is not None:
        Path(output_dir).mkdir(parents=True, exist_ok=True)  # Fail before the work, not after.
    runtimes = [
        open_runtime(choice, precision, strategy=devices, runtime=runtime) for choice in choices
    ]
    scorer = Scorer(runtimes, chosen_protocol, batch_size)

    items = source.items(None if split == "all" else split)
    total = len(source) if split == "all" else None
    evaluation, answers = score(scorer, source, items, total, _seen_digests(keras_choices))
    published = []
    if (evaluation.images, len(evaluation.per_class)) == _IMAGENET_VALIDATION:
        published = _published(choices)
    evaluation = dataclasses.replace(evaluation, split=split, published=published)
    if output_dir is not None and writes:
        write_report(Path(output_dir), evaluation, answers, scorer.classes, source)
    return evaluation


def measure_accuracy(
    scorer: Scorer, choices: Sequence[ModelChoice], data: Location, data_dir: Location | None
) -> dict[str, Any]:
    """The figures of a model card, from the photos that `evaluate` would use."""
    source = open_source(data, data_dir, multi_label=True)
    split = _choose_split(source, None)
    items = source.items(None if split == "all" else split)
    return score(scorer, source, items, None, _seen_digests(choices))[0].headline()


def score(
    scorer: Scorer,
    source: Source,
    items: Iterable[tuple[Example, Encoded]],
    total: int | None,
    seen: Set[str] = frozenset(),
    class_names: Sequence[str] | None = None,
) -> tuple[Report, list[Answer]]:
    """Scores `items` of `source`, but for those whose digest is in `seen`.

    Args:
        class_names: The classes among `items`, where those are fewer than the source's.
    """
    names = class_names or source.class_names
    indices = dict(zip(names, scorer.classes.indices_of(names), strict=True))
    left_out = 0

    def read(item: tuple[Example, Encoded]) -> tuple[Example, Any, str] | None:
        example, encoded = item
        try:
            content = content_of(example, encoded)
        except ImageError as error:
            return example, error, example.name
        return None if digest_of(content) in seen else (example, content, example.name)

    def unseen(items: Iterable[tuple[Example, Encoded]]) -> Iterator[tuple[Example, Any, str]]:
        nonlocal left_out
        if not seen:
            yield from ((example, encoded, example.name) for example, encoded in items)
            return
        for photo in map_ahead(read, items):
            if photo is None:
                left_out += 1
            else:
                yield photo

    start = time.perf_counter()
    answers, unreadable = [], []
    for example, result in scorer.score(unseen(progress_bar(items, "Evaluating", total or None))):
        if isinstance(result, ImageError):
            unreadable.append(ImageError(result.name, result.reason))
            continue
        labels = {indices[name]: sure for name, sure in source.labels_of(example).items()}
        answers.append(answer_of(example, result, labels, source.is_multi_label))
    if left_out and not answers:
        raise DataError(f"Every photo of {source.location} trained the model or chose it.")
    if left_out:
        warn(f"Left out {left_out} photos that trained the model or chose it (train, validation).")
    report_unreadable(source.location, unreadable, len(answers))
    evaluation = (summarize_multi_label if source.is_multi_label else summarize)(
        answers,
        scorer.classes,
        protocol=scorer.protocol.name,
        skipped=len(unreadable),
        unreadable=[{"file": error.name, "reason": error.reason} for error in unreadable],
        left_out=left_out,
        crops_per_image=scorer.protocol.view_count,
        seconds=time.perf_counter() - start,
    )
    return evaluation, answers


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
    from keras_deepconv.tasks.loading import run_folder_of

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
