"""Results that hold a model's scores: an evaluation, or a finished run."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from keras_deepconv.cli.output import Result
from keras_deepconv.errors import some_of

if TYPE_CHECKING:
    from keras_deepconv import Report, RunResult

# A `Report` as a dictionary. One that an earlier release stored in a run may lack the newer keys.
Scores = Mapping[str, Any]

_MOST_CLASSES_LISTED = 50


def evaluation_result(report: "Report") -> Result:
    return _with_scores(report, dataclasses.asdict(report))


def run_result(result: "RunResult") -> Result:
    epoch = "" if result.best_epoch is None else f" (epoch {result.best_epoch})"
    location = f"The model{epoch} is in {result.output_dir}"
    if result.test is None:
        return Result(result, notes=["This run has no test score.", location])
    return _with_scores(result, result.test, location)


def _with_scores(value: "Report | RunResult", scores: Scores, *last_notes: str) -> Result:
    per_class = scores["per_class"]
    return Result(
        value,
        tuple(per_class[0]) if per_class else (),
        [tuple(row.values()) for row in per_class],
        [*_figures(scores), *_what_was_scored(scores), *_published(scores), *last_notes],
        most_rows=_MOST_CLASSES_LISTED,
    )


def _figures(scores: Scores) -> list[str]:
    """The main figures of whichever kind of report this is."""

    def with_interval(key: str) -> str:
        low, high = scores[f"{key}_interval"]
        return f"{scores[key]:.1%} (95% interval {low:.1%} to {high:.1%})"

    if "top1" in scores:
        lines = [f"Top-1 {with_interval('top1')}"]
        if scores["top5"] is not None:
            lines.append(f"Top-5 {with_interval('top5')}")
        return [*lines, f"Mean class recall {scores['mean_class_recall']:.1%}"]
    if "error" in scores:
        return [
            f"Localisation error {with_interval('error')}",
            f"Error of the first answer alone {scores['top1_error']:.1%}",
            f"Mean intersection over union {scores['mean_iou']:.2f}",
        ]
    lines = [f"Mean average precision {scores['map']:.1%}"]
    if "micro_f1" in scores:
        lines.append(f"Micro F1 {scores['micro_f1']:.1%}; macro F1 {scores['macro_f1']:.1%}")
    if "proposal_recall" in scores:
        lines.append(
            f"{scores['proposals_per_image']:.0f} proposals a photo match "
            f"{scores['proposal_recall']:.1%} of the objects"
        )
    return lines


def _what_was_scored(scores: Scores) -> list[str]:
    method = f"protocol {scores['protocol']}"
    if scores.get("crops_per_image"):
        method += f", {scores['crops_per_image']} view(s) a photo"
    lines = [
        f"{scores['images']} photos scored (split: {scores['split']}), {scores['skipped']} "
        f"skipped; {method}, {scores['seconds']:.1f} s"
    ]
    if scores.get("left_out"):
        lines.append(f"{scores['left_out']} photos that trained or chose the model were left out.")
    if scores.get("held_out"):
        lines.append("None of the scored photos trained or chose the model.")
    elif "held_out" in scores:
        lines.append(
            "A model here does not record its training photos, so some of the scored photos may "
            "have been among them."
        )
    unmeasured = [row["label"] for row in scores["per_class"] if not row["images"]]
    if unmeasured:
        lines.append(f"No photo was scored for the class(es) {some_of(unmeasured)}.")
    if scores.get("classes_not_listed"):
        lines.append(f"The data lacks {scores['classes_not_listed']} more of the model's classes.")
    if scores.get("unscored_objects"):
        names = some_of(list(scores["unscored_objects"]))
        count = sum(scores["unscored_objects"].values())
        lines.append(f"{count} object(s) were not scored, because the model has no class {names}.")
    return lines


def _published(scores: Scores) -> list[str]:
    return [
        f"Published for {known['model']} ({known['protocol']}, {known['reported_by']}): "
        f"top-1 {known['top1']:.1%}, top-5 {known['top5']:.1%}"
        for known in scores["published"]
    ]
