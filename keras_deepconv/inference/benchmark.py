"""Times a user's own model on the user's own machine."""

import io
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.parallel import core_count
from keras_deepconv.errors import UsageError
from keras_deepconv.inference.classifier import Classifier
from keras_deepconv.models.arguments import (
    ClassNames,
    ModelArgument,
    Preprocessing,
    WeightsArgument,
)


@dataclass(frozen=True)
class Timings:
    """How long a `Classifier` takes from a 500x375 JPEG in memory to its predictions.

    Attributes:
        runtime: The library that ran the convolutions.
        cores: The CPU cores that the process may use.
        first_answer_seconds: Loading the model and predicting for the first time.
        milliseconds_for_one: The median time for a single photo.
        batch_size: The number of photos in each call that `photos_per_second` is measured on.
        photos_per_second: The median speed of those calls.

    Example:
        >>> keras_deepconv.benchmark("googlenet").photos_per_second
    """

    runtime: str
    cores: int
    first_answer_seconds: float
    milliseconds_for_one: float
    batch_size: int
    photos_per_second: float


@checks_types
def benchmark(
    model: ModelArgument = "googlenet",
    weights: WeightsArgument = None,
    *,
    seconds: float = 3.0,
    protocol: str = "center",
    scales: Sequence[int] | None = None,
    precision: str = "float32",
    batch_size: int | None = None,
    preprocessing: Preprocessing | Sequence[Preprocessing] = None,
    class_names: ClassNames = None,
    runtime: str = "auto",
) -> Timings:
    """Times a `Classifier` on this machine: its start, one photo, and a batch of photos.

    Args:
        model: A network ("googlenet", "vgg16", ...), a run folder, a `.keras`, `.tflite` or
            `.onnx` file, or a Keras model. A list of them is an ensemble.
        weights: For a network, "imagenet" (the default), "torchvision" or a file.
        seconds: How long to repeat each of the two measurements.
        protocol: Which views of each photo to average, such as "center", "crops10" or "dense".
        scales: Short sides, in pixels, to use in place of the protocol's own.
        precision: "float32" or "bfloat16".
        batch_size: How many crops to run at once, and how many photos to time together. By
            default 64 photos are timed, or 2 for a slow model.
        preprocessing: What your own Keras model or weights file takes: "rgb", "unit", "caffe",
            "tf", "torch", or a function of a float32 batch of RGB pixels.
        class_names: A name for each output, or a text file with one on each line.
        runtime: "auto", "tensorflow" or "openvino".

    Returns:
        The timings.

    Raises:
        UsageError: If an argument is wrong or has no effect.

    Example:
        >>> benchmark("googlenet", precision="bfloat16").photos_per_second
    """
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise UsageError(f"`seconds` must be a number of at least 0; received {seconds!r}.")
    coarse = np.random.default_rng(0).integers(256, size=(94, 125, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(coarse).resize((500, 375)).save(file, "JPEG", quality=90)
    photo = file.getvalue()

    start = time.perf_counter()
    classifier = Classifier(
        model,
        weights,
        protocol=protocol,
        scales=scales,
        precision=precision,
        batch_size=batch_size,
        preprocessing=preprocessing,
        class_names=class_names,
        runtime=runtime,
    )
    classifier.predict(photo)
    first = time.perf_counter() - start
    one = _median_seconds(lambda: classifier.predict(photo), seconds)
    count = batch_size or (64 if one < 0.5 else 2)
    many = _median_seconds(lambda: classifier.predict([photo] * count), seconds)
    return Timings(classifier.runtime, core_count(), first, 1000 * one, count, count / many)


def _median_seconds(job: Callable[[], Any], seconds: float) -> float:
    job()
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
