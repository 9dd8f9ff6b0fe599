"""The result of `benchmark`."""

from typing import TYPE_CHECKING

from keras_deepconv.cli.output import Result

if TYPE_CHECKING:
    from keras_deepconv import Timings


def timings_result(result: "Timings") -> Result:
    return Result(
        result,
        notes=[
            f"{result.runtime} on {result.cores} cores, from a 500x375 JPEG to its predictions:",
            f"First answer, with loading: {result.first_answer_seconds:.1f} s",
            f"One photo: {result.milliseconds_for_one:.1f} ms",
            f"{result.batch_size} at a time: {result.photos_per_second:.1f} photos a second",
        ],
    )
