"""Results that have an answer for each photo: classes, boxes and heat maps."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from keras_deepconv.cli.output import Result
from keras_deepconv.detection.records import Box
from keras_deepconv.errors import ImageError, some_of
from keras_deepconv.records import MultiLabelPrediction, Prediction

if TYPE_CHECKING:
    from keras_deepconv import Explanation

Answer = TypeVar("Answer")


def predictions_result(answers: Sequence[tuple[str, list[Prediction] | ImageError]]) -> Result:
    readable, problems = _split_off_errors(answers)
    fields = ["index", "id", "label", "probability"]
    if any(isinstance(answer[0], MultiLabelPrediction) for _, answer in readable):
        fields.append("present")
    return Result(
        [{"file": name, "predictions": [vars(p) for p in answer]} for name, answer in readable],
        ("file", "rank", *fields),
        [
            (name, rank, *(getattr(prediction, field) for field in fields))
            for name, answer in readable
            for rank, prediction in enumerate(answer, start=1)
        ],
        problems=problems,
    )


def boxes_result(
    answers: Sequence[tuple[str, list[Box] | ImageError]], folder: str | None
) -> Result:
    readable, problems = _split_off_errors(answers)
    notes = []
    empty = [name for name, answer in readable if not answer]
    if empty:
        notes.append(f"Nothing was found in {some_of(empty)}.")
    if folder:
        notes.append(f"The pictures and boxes.json are in {folder}")
    return Result(
        [{"file": name, "boxes": [vars(box) for box in answer]} for name, answer in readable],
        ("file", "label", "score", "xmin", "ymin", "xmax", "ymax"),
        [
            (name, found.label, found.score, *(round(edge) for edge in found.box))
            for name, answer in readable
            for found in answer
        ],
        notes,
        problems,
    )


def explanations_result(found: Sequence["Explanation"], photo_count: int) -> Result:
    problems = []
    if len(found) < photo_count:
        problems.append(f"{photo_count - len(found)} photo(s) could not be read.")
    return Result(
        [{"file": e.file, "prediction": vars(e.prediction), "overlay": e.path} for e in found],
        ("file", "label", "probability", "overlay"),
        [(e.file, e.prediction.label, e.prediction.probability, e.path) for e in found],
        problems=problems,
    )


def _split_off_errors(
    answers: Sequence[tuple[str, Answer | ImageError]],
) -> tuple[list[tuple[str, Answer]], list[str]]:
    """The photos that have an answer, and a message for each of the others."""
    readable = [(name, answer) for name, answer in answers if not isinstance(answer, ImageError)]
    return readable, [str(answer) for _, answer in answers if isinstance(answer, ImageError)]
