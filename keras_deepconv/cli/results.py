"""What each command prints."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

from keras_deepconv.cli.output import Result
from keras_deepconv.detection.records import Box
from keras_deepconv.errors import ImageError, some_of
from keras_deepconv.records import Prediction
from keras_deepconv.weights.records import Weights

_MOST_CLASSES_LISTED = 50


def predictions(answers: Sequence[tuple[str, list[Prediction] | ImageError]]) -> Result:
    good, problems = _readable(answers)
    return Result(
        [{"file": name, "predictions": [vars(p) for p in answer]} for name, answer in good],
        ("file", "rank", "index", "id", "label", "probability"),
        [
            (name, rank, p.index, p.id, p.label, p.probability)
            for name, answer in good
            for rank, p in enumerate(answer, start=1)
        ],
        problems=problems,
    )


def boxes(answers: Sequence[tuple[str, list[Box] | ImageError]], folder: str | None) -> Result:
    good, problems = _readable(answers)
    empty = [name for name, answer in good if not answer]
    return Result(
        [{"file": name, "boxes": [vars(box) for box in answer]} for name, answer in good],
        ("file", "label", "score", "xmin", "ymin", "xmax", "ymax"),
        [(name, b.label, b.score, *map(round, b.box)) for name, answer in good for b in answer],
        [f"Nothing found in {some_of(empty)}"] * bool(empty)
        + [f"The pictures and boxes.json are in {folder}"] * bool(folder),
        problems,
    )


def _readable(answers: Sequence[tuple[str, Any]]) -> tuple[list[tuple[str, Any]], list[str]]:
    """The photos that have an answer, and why each of the others has none."""
    good = [(name, answer) for name, answer in answers if not isinstance(answer, ImageError)]
    return good, [str(answer) for _, answer in answers if isinstance(answer, ImageError)]


def data_report(report: Any) -> Result:
    notes = [
        f"{report.images} photos in {len(report.classes)} classes; the largest class has "
        f"{report.imbalance:.1f} times the photos of the smallest.",
        f"{len(report.unreadable)} unreadable, {len(report.duplicates)} group(s) of duplicates, "
        f"{len(report.conflicts)} with conflicting labels.",
        *(f"Unreadable: {bad['file']}: {bad['reason']}" for bad in report.unreadable),
        *(f"Duplicates: {', '.join(group)}" for group in report.duplicates),
        *(
            "Conflict: " + ", ".join(f"{name} is {label}" for name, label in group.items())
            for group in report.conflicts
        ),
    ]
    if report.ignored:
        notes.append(f"Ignored as hidden, unlabelled or no photo: {some_of(report.ignored)}")
    notes.append(
        f"Augmented samples: {report.contact_sheet}"
        if report.contact_sheet
        else "Add --output_dir for a sheet of augmented samples."
    )
    rows = [(name, count, *report.splits[name].values()) for name, count in report.classes.items()]
    return Result(report, ("class", "photos", "train", "validation", "test"), rows, notes)


def _accuracy_notes(scores: Mapping[str, Any]) -> list[str]:
    def with_interval(key: str) -> str:
        low, high = scores[f"{key}_interval"]
        return f"{scores[key]:.1%} (95% interval {low:.1%} to {high:.1%})"

    if "map" in scores:
        figures = [f"Mean average precision {scores['map']:.1%}"]
    elif "error" in scores:
        figures = [
            f"Localisation error {with_interval('error')}; "
            f"first answer {scores['top1_error']:.1%}; mean IoU {scores['mean_iou']:.2f}"
        ]
    else:
        figures = [f"Top-{k} {with_interval(f'top{k}')}" for k in (1, 5)]
        figures.append(f"Mean class recall {scores['mean_class_recall']:.1%}")
    if "proposal_recall" in scores:
        figures.append(
            f"{scores['proposals_per_image']:.0f} proposals a photo match "
            f"{scores['proposal_recall']:.1%} of the objects"
        )
    views = f"{scores['crops_per_image']} view(s) a photo, " if "crops_per_image" in scores else ""
    return [
        *figures,
        f"{scores['images']} photos scored ({scores['split']}), {scores['skipped']} skipped; "
        f"protocol {scores['protocol']}, {views}{scores['seconds']:.1f} s",
        *(
            f"Published for {known['model']} ({known['protocol']}, {known['reported_by']}): "
            f"top-1 {known['top1']:.1%}, top-5 {known['top5']:.1%}"
            for known in scores["published"]
        ),
    ]


def _scores_result(value: Any, scores: Mapping[str, Any] | None, notes: list[str]) -> Result:
    per_class = scores["per_class"] if scores else []
    return Result(
        value,
        tuple(per_class[0]) if per_class else (),
        [tuple(row.values()) for row in per_class],
        [*(_accuracy_notes(scores) if scores else ()), *notes],
        most_rows=_MOST_CLASSES_LISTED,
    )


def evaluation(result: Any) -> Result:
    left_out = f"{result.left_out} photos that trained or chose the model were left out."
    return _scores_result(result, dataclasses.asdict(result), [left_out] * bool(result.left_out))


def run(result: Any) -> Result:
    epoch = f" (epoch {result.best_epoch})" if result.best_epoch is not None else ""
    return _scores_result(result, result.test, [f"The model{epoch} is in {result.output_dir}"])


def export(result: Any) -> Result:
    notes = [f"Exported to {result.path}"]
    if result.agreement is not None:
        notes.append(
            f"int8 agrees with float32 on {result.agreement:.1%} of {result.agreement_photos} "
            "photos that did not calibrate it."
        )
    if result.docker:
        notes += ["", "Serve it:", f"  {result.docker}", "", "Ask it:", f"  {result.curl}"]
    return Result(result, notes=notes)


def feature_files(result: Any) -> Result:
    notes = [f"{result.images} photos, {result.skipped} skipped; rows follow {result.file_list}"]
    rows = [(path, " x ".join(map(str, shape))) for path, shape in result.arrays.items()]
    return Result(result, ("file", "shape"), rows, notes)


def explanations(found: Sequence[Any], photos: int) -> Result:
    return Result(
        [{"file": e.file, "prediction": vars(e.prediction), "overlay": e.path} for e in found],
        ("file", "label", "probability", "overlay"),
        [(e.file, e.prediction.label, e.prediction.probability, e.path) for e in found],
        problems=[f"{photos - len(found)} photo(s) could not be read."]
        if len(found) < photos
        else [],
    )


def timings(result: Any) -> Result:
    return Result(
        result,
        notes=[
            f"{result.runtime} on {result.cores} cores, from a 500x375 JPEG to its predictions:",
            f"First answer, with loading: {result.first_answer_seconds:.1f} s",
            f"One photo: {result.milliseconds_for_one:.1f} ms",
            f"{result.batch_size} at a time: {result.photos_per_second:.1f} photos a second",
        ],
    )


def models(catalogue: Mapping[str, Sequence[Weights]]) -> Result:
    rows: list[tuple] = []
    for network, records in catalogue.items():
        rows += [
            (
                network,
                " or ".join(w.names),
                f"{w.scores[0].top1:.1f}",
                f"{w.scores[0].top5:.1f}",
                w.license,
                w.credit,
            )
            for w in records
        ] or [(network, None, None, None, None, None)]
    return Result(
        [
            {"model": network, "weights": [dataclasses.asdict(record) for record in records]}
            for network, records in catalogue.items()
        ],
        ("model", "weights", "top-1", "top-5", "licence", "credit"),
        rows,
        [
            "Accuracy is as published: percent on ImageNet's validation set, centre crop.",
            "vgg-a, vgg-b, vgg-d and vgg-e also name vgg11, vgg13, vgg16 and vgg19.",
        ],
    )


def recipes(chosen: Sequence[Any]) -> Result:
    def text(value: Any) -> str:
        if isinstance(value, tuple):
            return ",".join(f"{part:.3g}" for part in value)
        return "default" if value is None else str(value)

    columns = [recipe.settings() for recipe in chosen]
    saved = [json.loads(recipe.to_json()) for recipe in chosen]
    return Result(
        saved[0] if len(saved) == 1 else saved,
        ("setting", *(recipe.name for recipe in chosen)),
        [(key, *(text(column[key]) for column in columns)) for key in columns[0] if key != "name"],
    )
