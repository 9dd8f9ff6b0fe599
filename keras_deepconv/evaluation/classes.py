"""Evaluates a classifier on a data set, leaving out the photos that it has seen."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_deepconv._util.files import Location
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import NO_OPTIONS, Data, DataOptions
from keras_deepconv.errors import DataError, some_of
from keras_deepconv.evaluation import multi_label, single_label
from keras_deepconv.evaluation.class_evaluation import is_scored_as_multi_label, score_classes
from keras_deepconv.evaluation.report_folder import report_folder
from keras_deepconv.evaluation.reports import Report
from keras_deepconv.evaluation.tally import choose_split, photos_of, photos_seen_by
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.inference.served.scorer import ServedScorer
from keras_deepconv.labels import Classes
from keras_deepconv.models.thresholds import THRESHOLDS_KEY


def evaluate_classifier(
    scorer: Scorer | ServedScorer,
    data: Data,
    options: DataOptions = NO_OPTIONS,
    *,
    split: str | None = None,
    output_dir: Location | None = None,
    precision: str = "float32",
    names_are_stated: bool = False,
    published: Sequence[dict[str, Any]] = (),
) -> Report:
    """Scores a loaded classifier on the photos of `data` that neither trained nor chose it.

    Args:
        scorer: The model or ensemble, with its protocol.
        data: Any labelled data set.
        options: How to read `data`.
        split: "train", "validation", "test" or "all". By default, the data's held-out split.
        output_dir: The user's folder for the report's files.
        precision: The precision that the scorer runs in, which is part of the job's identity.
        names_are_stated: Whether the user gave `class_names`.
        published: The figures to add if `data` turns out to be ImageNet's validation set.
    """
    source = open_source(data, options, scorer.classes.ids)
    split = choose_split(source, split)
    if isinstance(scorer, ServedScorer) and not scorer.knows_classes:
        photos = ((None, encoded, e.name) for e, encoded in photos_of(source, split)[0])
        scorer.learn_classes(photos, source.class_names)
        names_are_stated = True
    provenances = [runtime.provenance for runtime in scorer.runtimes]
    if not names_are_stated and not any("recipe" in provenance for provenance in provenances):
        _require_known_order(scorer.classes, source.class_names)
    seen, held_out = photos_seen_by(provenances)

    def score(folder: Path | None) -> Report:
        items, total = photos_of(source, split)
        known: dict[str, Any] = {"seen": seen, "held_out": held_out, "published": published}
        return score_classes(scorer, source, items, total, split, folder, **known)

    if output_dir is None:
        return score(None)
    job = {
        "models": [(r.digest(), r.classes.ids, r.scale) for r in scorer.runtimes],
        "thresholds": [provenance.get(THRESHOLDS_KEY) for provenance in provenances],
        "seen": seen.as_provenance(),
        "protocol": dataclasses.asdict(scorer.protocol),
        "precision": precision,
    }
    is_multi_label = is_scored_as_multi_label(scorer, source)
    pictures = multi_label.PICTURES if is_multi_label else single_label.PICTURES
    with report_folder(output_dir, source, split, job, pictures) as folder:
        return score(folder)


def _require_known_order(classes: Classes, names: Sequence[str]) -> None:
    """Refuses to guess which output of a model without class names stands for which class.

    The one safe case is data whose classes are the outputs' own numbers, in both numeric and
    alphabetical order. From 11 classes on, Keras's loaders put "10" before "2".
    """
    numbers = [str(index) for index in range(len(classes))]
    if list(classes.ids) == numbers and sorted(names) != numbers:
        raise DataError(
            f"The model does not name its {len(classes)} outputs, and the data has the classes "
            f"{some_of(sorted(names))}. Give `class_names` in the order of the outputs; Keras's "
            "loaders use alphabetical order."
        )
