"""Opening a run folder: a new run, one to resume, or one that is finished."""

import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keras_deepconv import __version__, strategies
from keras_deepconv._util.progress import log
from keras_deepconv.data.feeding.feeds import LabelledPhotos
from keras_deepconv.data.scan import copies, report_unreadable, scan
from keras_deepconv.data.source import SPLITS, TRAIN, Example, Source
from keras_deepconv.data.splits import assign_splits
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.errors import DataError, UsageError, some_of, warn
from keras_deepconv.images import pictures
from keras_deepconv.models.run_folder import METRICS, SETTINGS, RunFolder
from keras_deepconv.training.history import History
from keras_deepconv.training.options import RunOptions

# The options that change the result. The others may differ when a run is resumed.
_FIXED_OPTIONS = ("seed", "init_seed", "precision", "validation_fraction", "test_fraction")


@dataclass(frozen=True)
class RunResult:
    """A finished run. `test` is None if the data had no photos to spare for one."""

    output_dir: str
    classes: list[str]
    photos: dict[str, int]
    skipped: int
    best_epoch: int | None
    test: dict[str, Any] | None
    history: list[dict[str, float]]


class Run:
    """A run's folder and its photos, split. Creating it writes nothing.

    Args:
        settings: What decides the result, as JSON values. They must match those of an earlier
            run in the same folder.
    """

    def __init__(
        self, output_dir: Any, source: Source, settings: dict[str, Any], options: RunOptions
    ) -> None:
        self.folder, self.source, self.options = RunFolder(output_dir), source, options
        fixed = {name: getattr(options, name) for name in _FIXED_OPTIONS}
        self._settings = json.loads(json.dumps(settings | fixed))
        self.earlier = self.folder.read_json(SETTINGS) if self.folder.has(SETTINGS) else None
        if self.earlier is None:
            self.folder.require_unused()
        else:
            self._require_same_settings(self.earlier["settings"])

        before = self.folder.read_photos()
        found = scan(source, {e.digest: (e.width, e.height) for e in before})
        report_unreadable(source.location, found.unreadable, len(found.readable))
        self.examples, self._unreadable = found.readable, found.unreadable
        assign_splits(self.examples, options.validation_fraction, options.test_fraction)
        self.counts = Counter(
            name for e in self.examples if e.split == TRAIN for name in source.labels_of(e)
        )
        self.class_names = self._class_names()
        if self.earlier is not None:
            self._require_same_data(self.earlier, before)

    def photos(self, split: str) -> LabelledPhotos:
        indices = {name: index for index, name in enumerate(self.class_names)}
        return LabelledPhotos(self.source, [e for e in self.examples if e.split == split], indices)

    def finished_result(self) -> RunResult | None:
        metrics = self.folder.read_json(METRICS) if self.folder.has(METRICS) else {}
        if not metrics.get("finished"):
            return None
        warn(f"The run in {self.folder.location} is already finished, and is left as it is.")
        return self._result(metrics)

    def begin(self, strategy: Any, **resolved: Any) -> None:
        """Claims the folder. `resolved` records what was worked out from the settings."""
        strategies.any_worker(strategy, False)  # Every worker has seen the folder as it was.
        self.writes = strategies.is_chief(strategy)
        sizes = ", ".join(f"{count} {split}" for split, count in self._sizes().items())
        log.info("%d class(es); photos: %s.", len(self.class_names), sizes)
        if not self.writes:
            return
        record = {
            "keras_deepconv": __version__,
            "settings": self._settings,
            "data": self.source.location,
            "data_fingerprint": _fingerprint(self.examples),
            "classes": self.class_names,
            "resolved": resolved,
        }
        self.folder.write_json(SETTINGS, record)
        self.folder.write_photos(self.examples)

    def report(self, history: History, **final: Any) -> RunResult:
        """Writes `metrics.json`. Given `finished=True`, that is the run's last act."""
        metrics = {
            "finished": False,
            "photos": self._sizes(),
            "unreadable": [{"file": e.name, "reason": e.reason} for e in self._unreadable],
            "best_epoch": history.best_epoch,
            "stopped_because": history.stopped_because,
            "test": None,
            "history": history.epochs,
        } | final
        if self.writes:
            self.folder.write_json(METRICS, metrics)
        return self._result(metrics)

    def draw_curves(self, history: History) -> None:
        if self.writes and len(history.epochs) > 1:
            with self.folder.writing("curves.png") as draft:
                pictures.curves(draft, history.epochs, ("loss", "accuracy", "learning_rate"))

    def _result(self, metrics: dict[str, Any]) -> RunResult:
        return RunResult(
            self.folder.location,
            self.class_names,
            metrics["photos"],
            len(metrics["unreadable"]),
            metrics["best_epoch"],
            metrics["test"],
            metrics["history"],
        )

    def _sizes(self) -> dict[str, int]:
        sizes = Counter(example.split for example in self.examples)
        return {split: sizes[split] for split in SPLITS}

    def _class_names(self) -> list[str]:
        location = self.source.location
        labels = {name for example in self.examples for name in self.source.labels_of(example)}
        if not labels:
            raise DataError(f"{location} has no readable photo with a label.")
        if untrained := sorted(labels - set(self.counts)):
            raise DataError(f"{location} has no training photos of class {some_of(untrained)}.")
        if empty := [name for name in self.source.class_names if name not in labels]:
            warn(f"Class {some_of(empty)} has no readable photo, and is left out.")
        if len(labels) < 2 and not isinstance(self.source, BoxSource):
            raise DataError(f"Training needs two classes; {location} has only {labels.pop()!r}.")
        groups = copies(self.examples)
        if conflicts := [g[0].name for g in groups if len({e.label for e in g}) > 1]:
            warn(f"Identical photos have different labels: {some_of(conflicts)}. See `check`.")
        return [name for name in self.source.class_names if name in labels]

    def _require_same_settings(self, earlier: dict[str, Any]) -> None:
        changes = [
            f"{name} was {earlier[name]!r} and is now {value!r}"
            for name, value in self._settings.items()
            if earlier.get(name, value) != value
        ]
        if changes:
            raise self._refusal("; ".join(changes[:4]))

    def _require_same_data(self, earlier: dict[str, Any], before: Sequence[Example]) -> None:
        if changed := sorted(set(earlier["classes"]) ^ set(self.class_names)):
            raise self._refusal(f"the classes differ in {some_of(changed)}")
        if earlier["data_fingerprint"] != _fingerprint(self.examples):
            rows = [set(map(dataclasses.astuple, side)) for side in (before, self.examples)]
            names = sorted({row[0] for row in rows[0] ^ rows[1]})
            raise self._refusal(f"the photos differ in {some_of(names)}")

    def _refusal(self, difference: str) -> UsageError:
        return UsageError(
            f"{self.folder.location} holds another run: {difference}. Repeat its settings to "
            "resume it, or choose a new `output_dir`."
        )


def _fingerprint(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for example in examples:
        digest.update(f"{example.digest} {example.split} {example.label!a}\n".encode())
    return digest.hexdigest()
