"""The last step of every run: saving the model, and testing it on photos that it has not seen."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras

from keras_deepconv.data.source import TEST, Example
from keras_deepconv.errors import warn
from keras_deepconv.evaluation.reports import Report
from keras_deepconv.models import saved
from keras_deepconv.models.run_folder import MODEL
from keras_deepconv.models.seen_photos import SeenPhotos
from keras_deepconv.training.history import History
from keras_deepconv.training.runs import Run, RunResult, record_progress

# Scores the given photos, leaving out the seen ones, and writes the report's files into the folder.
Test = Callable[[Sequence[Example], SeenPhotos, Path], Report]


def finish(run: Run, model: keras.Model, history: History, test: Test, **facts: Any) -> RunResult:
    """Saves `model`, which ends in `ModelInfo`, and ends the run. `facts` go into its metrics."""
    if not run.plan.writes:
        return record_progress(run, history)
    for layer in model.layers:
        layer.trainable = True
    # The model's provenance already lists the photos of any run that it started from.
    seen = SeenPhotos.stored_in(saved.read_info(model)[1])
    seen |= SeenPhotos.of_digests(e.digest for e in run.examples if e.split != TEST)
    saved.add_provenance(model, **seen.as_provenance())
    try:
        report = _test_report(run, test, seen)
        if report is not None:
            saved.add_provenance(model, test=report.headline())
    finally:
        # A test that fails or is interrupted must not cost the trained model.
        with run.plan.folder.writing(MODEL) as draft:
            model.save(draft)
    scores = None if report is None else dataclasses.asdict(report)
    return record_progress(run, history, finished=True, test=scores, **facts)


def _test_report(run: Run, test: Test, seen: SeenPhotos) -> Report | None:
    examples = run.photos(TEST).examples
    unseen = [example for example in examples if example.digest not in seen]
    if not examples:
        warn("There are no test photos, so this run reports no accuracy.")
    elif not unseen:
        warn(
            "Every test photo trained or chose the model that this run started from, so this run "
            "reports no accuracy."
        )
    elif not any(any(run.source.labels_of(example).values()) for example in unseen):
        warn("No test photo has a label, so this run reports no accuracy.")
    else:
        with run.plan.folder.filling() as scratch:
            return test(examples, seen, scratch)
    return None
