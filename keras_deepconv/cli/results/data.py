"""The result of `check`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeGuard

from keras_deepconv.cli.output import Result
from keras_deepconv.errors import some_of

if TYPE_CHECKING:
    from keras_deepconv import BoxDataReport, DataReport, LabelReport

_MOST_FAULTS_LISTED = 20
_SPLITS = ("train", "validation", "test")


def check_result(report: "DataReport") -> Result:
    header = ["class", "photos", *_SPLITS]
    rows = [
        [name, count, *(report.splits[name][split] for split in _SPLITS)]
        for name, count in report.classes.items()
    ]
    notes = [*_summary(report), *_faulty_files(report)]
    if _has_boxes(report):
        header.append("boxes")
        for row, name in zip(rows, report.classes, strict=True):
            row.append(report.boxes[name])
        notes += _box_notes(report)
    if _has_suspects(report):
        notes += _label_notes(report)
    if report.contact_sheet:
        notes.append(f"A picture of some of the photos is in {report.contact_sheet}")
    elif report.images:
        notes.append("Add --output_dir for a picture of some photos as training sees them.")
    return Result(report, header, rows, notes, report.problems)


def _has_boxes(report: "DataReport") -> TypeGuard["BoxDataReport"]:
    return hasattr(report, "boxes")  # Importing the class would slow down every other check.


def _has_suspects(report: "DataReport") -> TypeGuard["LabelReport"]:
    return hasattr(report, "suspects")


def _label_notes(report: "LabelReport") -> list[str]:
    doubted = [
        f"{one['file']} is labelled {one['label']}, and is likely {one['likely']}"
        for one in report.suspects
        if one["likely"] != one["label"]
    ]
    twins = [
        f"{one['file']} ({one['split']}) and {one['twin']} ({one['twin_split']})"
        for one in report.near_duplicates
    ]
    lines = [
        f"{len(doubted)} doubted label(s), the most doubted first; "
        f"{len(twins)} near-duplicate(s) across splits.",
        *_listed("Doubted", doubted),
        *_listed("Near-duplicate", twins),
    ]
    if report.suspects_picture:
        lines.append(f"The most doubted photos are drawn in {report.suspects_picture}")
    return lines


def _summary(report: "DataReport") -> list[str]:
    sizes = f"{report.images} photos in {len(report.classes)} class(es)"
    if len(report.classes) > 1:
        sizes += f"; the largest has {report.imbalance:.1f} times as many as the smallest"
    lines = [f"Layout: {report.layout}.", f"Split: {report.split_origin}.", f"{sizes}."]
    if report.multi_label:
        lines.append("A photo can have several classes, and counts once for each of them.")
    return lines


def _faulty_files(report: "DataReport") -> list[str]:
    conflicts = [
        ", ".join(f"{name} is {label}" for name, label in group.items())
        for group in report.conflicts
    ]
    lines = [
        f"{len(report.unreadable)} unreadable, {len(report.duplicates)} group(s) of duplicates, "
        f"{len(report.conflicts)} with conflicting labels.",
        *_listed("Unreadable", [f"{bad['file']}: {bad['reason']}" for bad in report.unreadable]),
        *_listed("Duplicates", [", ".join(group) for group in report.duplicates]),
        *_listed("Conflict", conflicts),
    ]
    if report.unlabelled:
        names = some_of(report.unlabelled)
        lines.append(f"Left out {len(report.unlabelled)} photo(s) with no label: {names}.")
    if report.ignored:
        lines.append(f"Ignored {len(report.ignored)} other file(s): {some_of(report.ignored)}.")
    return lines


def _box_notes(report: "BoxDataReport") -> list[str]:
    bad = [
        f"{box['file']}: {box['label']} at {list(box['box'])}: {box['problem']}"
        for box in report.bad_boxes
    ]
    lines = [
        f"{sum(report.boxes.values())} usable boxes, {len(bad)} bad box(es), "
        f"{report.without_objects} photo(s) with no object.",
        *_listed("Bad box", bad),
    ]
    if report.incomplete:
        lines.append(
            f"A detector leaves out {len(report.incomplete)} photo(s) that have an unusable box: "
            f"{some_of(report.incomplete)}."
        )
    return lines


def _listed(title: str, faults: Sequence[str]) -> list[str]:
    """A line for each of the first few faults, so that a large data set cannot flood the screen."""
    lines = [f"{title}: {fault}" for fault in faults[:_MOST_FAULTS_LISTED]]
    if len(faults) > _MOST_FAULTS_LISTED:
        lines.append(f"{title}: {len(faults) - len(lines)} more, which --format=json lists.")
    return lines
