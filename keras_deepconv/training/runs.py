"""A run and its folder: opening it, claiming it, and recording what it has achieved."""

import contextlib
import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keras_deepconv import __version__, strategies
from keras_deepconv._util.progress import log
from keras_deepconv.data.feeding.feeds import LabelledPhotos
from keras_deepconv.data.feeding.lost_photos import LostPhotos
from keras_deepconv.data.scan import copies, report_unreadable, scan
from keras_deepconv.data.source import SPLITS, TEST, TRAIN, VALIDATION, Example, Source
from keras_deepconv.data.splits import assign_splits
from keras_deepconv.data.summary import log_summary, training_problems
from keras_deepconv.errors import DataError, ImageError, UsageError, some_of, warn
from keras_deepconv.models.run_folder import METRICS, SETTINGS
from keras_deepconv.training.history import History
from keras_deepconv.training.options import RESULT_OPTIONS
from keras_deepconv.training.plan import Plan

# The digest of the weights that a run starts from. It takes the place of the settings that say
# where those weights were, since they may move.
START_DIGEST = "start_sha256"
_START_PATHS = ("weights", "init_from", "models")


@dataclass(frozen=True)
class RunResult:
    """A finished run.

    Attributes:
        output_dir: The run folder.
        classes: The model's class names, in the order of its outputs.
        photos: The number of photos in "train", "validation" and "test".
        skipped: The number of files that could not be read.
        best_epoch: The epoch whose weights were kept. Epoch 0 is the fitted last layer alone, and
            None means that no epochs were run.
        test: The report on the test split, as a dict. It is None if there was nothing to test on.
        history: The scores of each epoch.

    Example:
        >>> result = keras_deepconv.finetune("googlenet", "photos", "runs/flowers")
        >>> result.test["top1"]
    """

    output_dir: str
    classes: list[str]
    photos: dict[str, int]
    skipped: int
    best_epoch: int | None
    test: dict[str, Any] | None
    history: list[dict[str, float]]


@dataclass(frozen=True)
class Run:
    """A plan together with its photos, which have been read and split.

    Attributes:
        settings: Everything that decides the result, as JSON values.
        unreadable: The files that could not be read when the run was opened.
        lost: Collects the photos that stop being readable later.
    """

    plan: Plan
    settings: dict[str, Any]
    source: Source
    examples: list[Example]
    class_names: list[str]
    unreadable: list[ImageError]
    lost: LostPhotos

    @property
    def has_more_epochs(self) -> bool:
        """Whether it continues the run in its folder with a larger `epochs`."""
        earlier = self.plan.earlier
        if earlier is None or "epochs" not in self.settings:
            return False
        return self.settings["epochs"] > earlier["settings"]["epochs"]

    def photos(self, split: str) -> LabelledPhotos:
        indices = {name: index for index, name in enumerate(self.class_names)}
        examples = [example for example in self.examples if example.split == split]
        return LabelledPhotos(self.source, examples, indices, self.lost)

    def class_counts(self) -> list[int]:
        """The number of training photos of each class."""
        training = self.photos(TRAIN).examples
        counts = Counter(name for example in training for name in self.source.labels_of(example))
        return [counts[name] for name in self.class_names]


def open_run(
    plan: Plan, source: Source, settings: Mapping[str, Any], least_classes: int = 2
) -> Run:
    """Reads and splits the photos, and refuses a folder that holds a different run.

    Nothing is written until the run is `claimed`.

    Args:
        settings: What decides the result, beyond the plan's own choices and options.
    """
    options = {name: getattr(plan.options, name) for name in RESULT_OPTIONS}
    everything = {"command": plan.command, **plan.choices, **settings, **options}
    everything = json.loads(json.dumps(everything))  # As it will be read back.
    _refuse_unused_fractions(plan, source.given_splits())
    if plan.earlier is None:
        plan.folder.require_unused()
    else:
        _require_same_settings(plan, plan.earlier["settings"], everything)

    earlier_examples = plan.folder.read_photos()
    found = scan(source, {e.digest: (e.width, e.height) for e in earlier_examples})
    report_unreadable(source.location, found.unreadable, len(found.readable))
    examples = found.readable
    assign_splits(examples, plan.options.validation_fraction, plan.options.test_fraction)
    if problems := training_problems(source, examples, least_classes):
        raise DataError(problems[0])
    class_names = _class_names(source, examples)
    run = Run(
        plan,
        everything,
        source,
        examples,
        class_names,
        found.unreadable,
        LostPhotos(source, examples),
    )
    if plan.earlier is not None:
        _require_same_data(run, plan.earlier, earlier_examples)
    log_summary(source, examples, class_names)
    return run


def finished_result(run: Run) -> RunResult | None:
    """The stored result, if the folder holds this run already finished."""
    folder = run.plan.folder
    # Another job may have finished a run here since this one compared its settings.
    if run.plan.earlier is None or not folder.is_finished():
        return None
    if run.has_more_epochs:
        _require_continuable(run)
        return None
    warn(f"The run in {folder.location} is already finished, and is left as it is.")
    return _result(run, folder.read_json(METRICS))


def _require_continuable(run: Run) -> None:
    folder = run.plan.folder
    advice = "To train its model further, give that folder as `model`, with a new `output_dir`."
    if not folder.has_checkpoint():
        raise UsageError(f"The run in {folder.location} has no checkpoint to go on from. {advice}")
    if not run.photos(VALIDATION).examples:
        raise UsageError(
            f"The run in {folder.location} has no validation photos, so nothing could show "
            f"whether more epochs make its model worse. {advice}"
        )


@contextlib.contextmanager
def claimed(run: Run, **resolved: Any) -> Iterator[None]:
    """Locks the run folder against other jobs, and writes the run's settings and photos.

    Args:
        resolved: Values that were worked out from the settings, for the record.
    """
    plan, folder = run.plan, run.plan.folder
    strategies.any_worker(plan.strategy, False)  # Waits until every worker has read the folder.
    if not plan.writes:
        yield
        return
    with folder.locked():
        was_finished = folder.is_finished()
        if folder.read_settings() != plan.earlier or (was_finished and not run.has_more_epochs):
            raise UsageError(
                f"Another job wrote to {folder.location} while this one was starting. Repeat the "
                "command, or choose a new `output_dir`."
            )
        if was_finished:  # Its model stays in place until the longer run has one.
            folder.write_json(METRICS, folder.read_json(METRICS) | {"finished": False})
        passed_earlier = plan.earlier.get("passed", []) if plan.earlier else []
        if omitted := [n for n in passed_earlier if n in plan.inherited and n in run.settings]:
            listed = ", ".join(f"{name}={run.settings[name]!r}" for name in omitted)
            log.info("The run keeps the settings that it began with: %s.", listed)
        record = {
            "keras_deepconv": __version__,
            "settings": run.settings,
            "first_epochs": plan.first_epochs or run.settings.get("epochs"),
            "passed": sorted({*plan.passed, *passed_earlier}),
            "data": run.source.location,
            "data_options": _table_options(plan),
            "data_fingerprint": _fingerprint(run.examples),
            "classes": run.class_names,
            "resolved": resolved,
        }
        folder.write_json(SETTINGS, record)
        folder.write_photos(run.examples)
        yield


def record_progress(run: Run, history: History, **final: Any) -> RunResult:
    """Writes `metrics.json`. Given `finished=True`, that is the run's last act."""
    sizes = Counter(example.split for example in run.examples)
    unreadable = [*run.unreadable, *run.lost.errors]
    metrics = {
        "finished": False,
        "photos": {split: sizes[split] for split in SPLITS},
        "unreadable": [{"file": error.name, "reason": error.reason} for error in unreadable],
        "best_epoch": history.best_epoch,
        "stopped_because": history.stopped_because,
        "test": None,
        "history": history.epochs,
    } | final
    if run.plan.writes:
        run.plan.folder.write_json(METRICS, metrics)
    return _result(run, metrics)


def _result(run: Run, metrics: dict[str, Any]) -> RunResult:
    return RunResult(
        output_dir=run.plan.folder.location,
        classes=run.class_names,
        photos=metrics["photos"],
        skipped=len(metrics["unreadable"]),
        best_epoch=metrics["best_epoch"],
        test=metrics["test"],
        history=metrics["history"],
    )


def _table_options(plan: Plan) -> dict[str, Any]:
    """The data options that say how to read a table. `data_dir` is left out, since it may move."""
    options = dataclasses.asdict(dataclasses.replace(plan.data_options, data_dir=None))
    return {name: value for name, value in options.items() if value is not None}


def _class_names(source: Source, examples: Sequence[Example]) -> list[str]:
    labels = {name for example in examples for name in source.labels_of(example)}
    if empty := [name for name in source.class_names if name not in labels]:
        warn(f"Class {some_of(empty)} has no readable photo, and is left out.")
    conflicts = [group[0].name for group in copies(examples) if len({e.label for e in group}) > 1]
    if conflicts:
        warn(f"Identical photos have different labels: {some_of(conflicts)}. See `check`.")
    return [name for name in source.class_names if name in labels]


def _require_same_settings(plan: Plan, earlier: dict[str, Any], now: dict[str, Any]) -> None:
    changes = []
    earlier = {"optimizer": "sgd"} | earlier  # Release 0.2.0 had no other, and did not record it.
    for name, value in now.items():
        if name == "epochs" and value > earlier.get(name, value):
            continue
        is_replaced_by_digest = name in _START_PATHS and START_DIGEST in earlier
        if is_replaced_by_digest or earlier.get(name, value) == value:
            continue
        if name == START_DIGEST:
            changes.append("it started from other weights or another model")
        else:
            changes.append(f"{name} was {earlier[name]!r} and is now {value!r}")
    if changes:
        raise _refusal(plan, "; ".join(changes[:4]))


def _require_same_data(run: Run, earlier: dict[str, Any], before: Sequence[Example]) -> None:
    if changed := sorted(set(earlier["classes"]) ^ set(run.class_names)):
        raise _refusal(run.plan, f"the classes differ in {some_of(changed)}")
    if earlier["data_fingerprint"] != _fingerprint(run.examples):
        old_rows, new_rows = (
            {(e.name, e.label, e.split, e.digest) for e in side} for side in (before, run.examples)
        )
        names = sorted({name for name, *_ in old_rows ^ new_rows})
        raise _refusal(run.plan, f"the photos differ in {some_of(names)}")


def _refusal(plan: Plan, difference: str) -> UsageError:
    return UsageError(
        f"{plan.folder.location} holds another run: {difference}. Repeat its settings to resume "
        "it, or choose a new `output_dir`."
    )


def _fingerprint(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for example in examples:
        digest.update(f"{example.digest} {example.split} {example.label!a}\n".encode())
    return digest.hexdigest()


def _refuse_unused_fractions(plan: Plan, given_splits: Collection[str]) -> None:
    """Refuses a share of photos for a split that the data set already has."""
    if VALIDATION in given_splits:
        plan.refuse_unused(["validation_fraction"], "on data with its own validation split")
    if TEST in given_splits:
        plan.refuse_unused(["test_fraction"], "on data with its own test split")
    elif VALIDATION in given_splits and plan.options.test_fraction:
        plan.refuse_unused(
            ["test_fraction"], "unless it is 0, since half of the validation split is tested on"
        )
