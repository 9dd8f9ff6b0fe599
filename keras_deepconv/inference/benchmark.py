"""Times a user's own model on the user's own machine."""

import io
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv._util.parallel import core_count
from keras_deepconv.inference.classifier import Classifier
from keras_deepconv.models.arguments import ModelArgument, WeightsArgument


@dataclass(frozen=True)
class Timings:
    """Medians, from a 500x375 JPEG in memory to its predictions."""

    runtime: str
    cores: int
    first_answer_seconds: float
    milliseconds_for_one: float
    batch_size: int
    photos_per_second: float


def benchmark(
    model: ModelArgument = "googlenet",
    weights: WeightsArgument = None,
    *,
    seconds: float = 3.0,
    **settings: Any,
) -> Timings:
    """Times a `Classifier` with these `settings`: its start, one photo, and a batch of them."""
    coarse = np.random.default_rng(0).integers(256, size=(94, 125, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(coarse).resize((500, 375)).save(file, "JPEG", quality=90)
    photo = file.getvalue()

    start = time.perf_counter()
    classifier = Classifier(model, weights, **settings)
    classifier.predict(photo)
    first = time.perf_counter() - start
    one = _median_seconds(lambda: classifier.predict(photo), seconds)
    count = settings.get("batch_size") or (64 if one < 0.5 else 2)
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
