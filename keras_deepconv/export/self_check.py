"""Before an export is published, it must answer as the user's untouched Keras model does."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from PIL import Image

from keras_deepconv._util.parallel import chunks
from keras_deepconv.errors import ExportError
from keras_deepconv.export.graph import resizing
from keras_deepconv.inference import averaging
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.models.thresholds import MULTI_LABEL_KEY
from keras_deepconv.passes.graph import Graph
from keras_deepconv.protocols import Protocol

# Exports of GoogLeNet and VGG-16 differ by up to 2e-6 in float32, and by 0.008 in bfloat16. The
# margin is for models with very large logits. The comparison of logits catches smaller faults.
_FLOAT32_TOLERANCE, _16_BIT_TOLERANCE = 1e-3, 0.1
_LOG_TOLERANCE_SHARE, _LOG_TOLERANCE_FLOOR = 2e-3, 2e-5
# Runtimes compute a softmax to a relative precision, but a sigmoid only to an absolute one.
_SMALLEST_SOFTMAX, _SMALLEST_SIGMOID = 1e-30, 1e-3
_CROPS_AT_ONCE = 16


@dataclass(frozen=True)
class Comparison:
    """Compares an export's probabilities with those that it should give on the same pixels."""

    is_16_bit: bool
    is_multi_label: bool

    @classmethod
    def for_models(cls, models: Sequence[LabelledModel], precision: str) -> "Comparison":
        layers = [step.layer for model in models for step in model.graph.steps]
        types = {precision, *(getattr(layer, "compute_dtype", None) for layer in layers)}
        is_multi_label = bool(models[0].provenance.get(MULTI_LABEL_KEY))
        return cls(bool(types & {"float16", "bfloat16"}), is_multi_label)

    def require_same(
        self, what: str, found: np.ndarray, expected: np.ndarray, classes: np.ndarray | None = None
    ) -> None:
        """`expected` has every class of every photo. `found` has those in `classes`, or all."""
        chosen = expected if classes is None else np.take_along_axis(expected, classes, 1)
        tolerance = _16_BIT_TOLERANCE if self.is_16_bit else _FLOAT32_TOLERANCE
        require_close(what, found, chosen, tolerance)
        if self.is_16_bit:
            return
        # Probabilities near 0, near 1 or all alike barely move when the logits are wrong.
        tolerance = _LOG_TOLERANCE_FLOOR + _LOG_TOLERANCE_SHARE * np.ptp(self._logits(expected))
        found_logits, chosen_logits = self._logits(found), self._logits(chosen)
        require_close(f"{what}, in its logits,", found_logits, chosen_logits, tolerance)

    def _logits(self, probabilities: np.ndarray) -> np.ndarray:
        probabilities = probabilities.astype(np.float64)
        if not self.is_multi_label:
            return np.log(np.maximum(probabilities, _SMALLEST_SOFTMAX))
        clipped = probabilities.clip(_SMALLEST_SIGMOID, 1 - _SMALLEST_SIGMOID)
        return np.log(clipped / (1 - clipped))


def require_close(what: str, found: np.ndarray, expected: np.ndarray, tolerance: float) -> None:
    gap = np.abs(found - expected).max()
    if not gap <= tolerance:  # NaN fails too.
        raise ExportError(
            f"{what} differs from the Keras model by {gap:.3g}, more than the {tolerance:.3g} "
            "that is allowed; nothing was published."
        )


def require_same_network(model: LabelledModel, graph: Graph, precision: str) -> None:
    """Refuses a rewritten `graph` that does not answer as the untouched `model` does."""
    crops = sample_crops(model.side)
    found = tf.cast(graph.run(tf.cast(crops, tf.float32)), tf.float32).numpy()
    Comparison.for_models([model], precision).require_same(
        f"The {precision} export of {model.name}", found, reference_answers(model, crops)
    )


@contextlib.contextmanager
def full_float32() -> Iterator[None]:
    """Recent NVIDIA GPUs round float32 products to 10 bits by default, which would fail checks."""
    was_enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_enabled)


def reference_answers(model: LabelledModel, crops: np.ndarray) -> np.ndarray:
    """The untouched Keras model's probabilities for any number of crops."""
    return np.concatenate([model.reference(np.stack(c)) for c in chunks(crops, _CROPS_AT_ONCE)])


def expected_answers(
    models: Sequence[LabelledModel],
    protocols: Sequence[Protocol],
    orders: Sequence[Sequence[int]],
    photos: Sequence[np.ndarray],
) -> np.ndarray:
    """What a SavedModel should answer: the untouched models, on the very pixels that it sees."""
    answers = [
        np.stack([_expected_answer(model, protocol, photo) for photo in photos])
        for model, protocol in zip(models, protocols, strict=True)
    ]
    return averaging.over_ensemble(np, answers, orders)


def _expected_answer(model: LabelledModel, protocol: Protocol, photo: np.ndarray) -> np.ndarray:
    # Pillow's resizing would round a few pixels the other way, and so need a loose tolerance.
    image, size, parts = tf.constant(photo), (photo.shape[1], photo.shape[0]), []
    if protocol.crops:
        crops = resizing.take_crops(image, size, protocol, model.side).numpy().astype(np.uint8)
        parts.append(averaging.over_crops(np, reference_answers(model, crops)))
    if protocol.dense:
        # A Keras model takes only its own size, so its layers are run here without any rewrite.
        sides = protocol.short_sides(model.side)
        views = [resizing.take_whole(image, size, n).numpy().astype(np.uint8) for n in sides]
        scales = [np.stack([view, view[:, ::-1]]) for view in views]
        parts.append(KerasRuntime(model, library="plain").run_dense(scales))
    return averaging.mean_of(parts)


def sample_photos(short_side: int) -> list[np.ndarray]:
    """Smooth random colours. They are neither square nor symmetric, so swapped axes show.

    The last two are nearly grey and nearly black, which leaves most networks unsaturated.
    """
    random = np.random.default_rng(0)
    size = (short_side * 5 // 4, short_side)
    photos = []
    for darkest, brightest in ((0, 255), (0, 255), (110, 126), (0, 8)):
        coarse = random.integers(darkest, brightest, (12, 15, 3), np.uint8, endpoint=True)
        photos.append(np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)))
    return photos


def sample_crops(side: int) -> np.ndarray:
    return np.stack([photo[:, :side] for photo in sample_photos(side)])


def sample_jpeg(short_side: int) -> bytes:
    return encoded(sample_photos(short_side)[0], "JPEG")


def encoded(photo: np.ndarray, file_format: str) -> bytes:
    file = io.BytesIO()
    Image.fromarray(photo).save(file, file_format)
    return file.getvalue()
