"""Before an export is published, it must answer as the Keras model does."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv.errors import ExportError
from keras_deepconv.export import saved_model
from keras_deepconv.images.reading import read_photo
from keras_deepconv.inference.scorer import Scorer

# Pillow rounds between its two passes and TensorFlow does not, so pixels differ by one level.
_TOLERANCES = {"float32": 0.02, "bfloat16": 0.1}


def sample_photo(short_side: int, seed: int = 0) -> np.ndarray:
    """Smooth random colours. Being neither square nor symmetric, they expose swapped axes."""
    coarse = np.random.default_rng(seed).integers(256, size=(12, 15, 3), dtype=np.uint8)
    size = (short_side * 5 // 4, short_side)
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def sample_jpeg(short_side: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(sample_photo(short_side)).save(file, "JPEG")
    return file.getvalue()


def sample_requests(short_side: int) -> dict[str, dict[str, Any]]:
    """For each of a classifier's signatures, one photo under its input's name."""
    content = sample_jpeg(short_side)
    return {
        "serving_default": {"image_bytes": [content]},
        "pixels": {"pixels": read_photo(content)[None]},
        "features": {"image_bytes": [content]},
        "classify": {"inputs": [saved_model.as_example(content).SerializeToString()]},
    }


def require_same_answers(
    folder: Path, scorer: Scorer, requests: dict[str, dict[str, Any]], precision: str
) -> None:
    content = requests["serving_default"]["image_bytes"][0]
    ((_, expected),) = scorer.score([(None, content, "the sample photo")])
    assert isinstance(expected, np.ndarray)
    with saved_model.session(folder) as call:
        answers = {name: call(name, batch) for name, batch in requests.items()}
        bad_row = call("serving_default", [b"not a photo"])
    for name in ("serving_default", "pixels", "classify"):
        served = answers[name]["scores" if name == "classify" else "probabilities"][0]
        classes = answers["serving_default" if name == "classify" else name]["classes"][0]
        require_close(f"The signature {name}", served, expected[classes], precision)
        require_close(
            f"The signature {name}", served, np.sort(expected)[::-1][: len(served)], precision
        )
    if not np.isfinite(answers["features"]["features"]).all() or not bad_row["error"][0]:
        raise ExportError("The export fails its own check of features and errors.")


def require_close(
    what: str, found: np.ndarray, expected: np.ndarray, precision: str = "float32"
) -> None:
    gap = np.abs(found - expected).max()
    if not gap <= _TOLERANCES[precision]:
        raise ExportError(f"{what} is {gap:.3g} off the Keras model's; nothing was published.")
