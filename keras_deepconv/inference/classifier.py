"""Photos in, names and probabilities out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv.errors import ImageError, UsageError, require_count
from keras_deepconv.images.listing import expand_folders
from keras_deepconv.images.reading import PhotoInput
from keras_deepconv.inference.ranking import ranking
from keras_deepconv.inference.runtimes.opening import open_runtime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models.arguments import ModelArgument, WeightsArgument, choose_models
from keras_deepconv.protocols import find_protocol
from keras_deepconv.records import Prediction

Photos = PhotoInput | Iterable[PhotoInput]


class Classifier:
    """Names what is in photos. Build it once; it is safe to call from several threads.

    Args:
        model: A network ("googlenet", "vgg16", ...), a run folder, a `.keras`, `.tflite` or
            `.onnx` file, or a Keras model. A list of them is an ensemble.
        weights: For a network, "imagenet" (the default), "torchvision" or a file. For an
            ensemble, a list in the same order.
        protocol: Which views of each photo to average: "center", "crops10", "crops144",
            "crops150", "dense", "dense_multiscale" or "dense_and_crops".
        scales: Short sides to use in place of the protocol's own.
        precision: "float32" or "bfloat16".
        batch_size: Crops to run at once. By default, what suits the device.
        class_names: For a model that does not carry its own.
        runtime: "tensorflow" or "openvino". By default OpenVINO runs the crops on a processor, if
            it is installed.
    """

    def __init__(
        self,
        model: ModelArgument = "googlenet",
        weights: WeightsArgument = None,
        *,
        protocol: str = "center",
        scales: Sequence[int] | None = None,
        precision: str = "float32",
        batch_size: int | None = None,
        class_names: Sequence[str] | None = None,
        runtime: str = "auto",
    ) -> None:
        chosen = find_protocol(protocol, scales)
        runtimes = [
            open_runtime(choice, precision, runtime=runtime)
            for choice in choose_models(model, weights, class_names=class_names)
        ]
        self._scorer = Scorer(runtimes, chosen, batch_size)

    @property
    def class_names(self) -> tuple[str, ...]:
        """Each output's WordNet id or class name."""
        return self._scorer.classes.ids

    @property
    def labels(self) -> tuple[str, ...]:
        """Each output's name for people."""
        return self._scorer.classes.labels

    @property
    def runtime(self) -> str:
        """The library that has run the model's convolutions."""
        return " + ".join(dict.fromkeys(runtime.library for runtime in self._scorer.runtimes))

    def predict(self, photos: Photos, top_k: int = 5) -> list[list[Prediction]]:
        """The best `top_k` classes of each photo, best first.

        Args:
            photos: A path, a folder, encoded bytes, a Pillow image or `uint8` RGB pixels; or any
                number of them. A folder stands for the photos under it, sorted by name.

        Raises:
            ImageError: At the first photo that cannot be read. `stream` goes on instead.
        """
        return [or_raise(result) for _, result in self.stream(photos, top_k)]

    def stream(
        self, photos: Photos, top_k: int = 5
    ) -> Iterator[tuple[str, list[Prediction] | ImageError]]:
        """Yields each photo's name with its predictions, or with the reason it has none."""
        require_count("top_k", top_k)
        return (
            (name, result if isinstance(result, ImageError) else self._best(result, top_k))
            for name, result in self._score(photos)
        )

    def probabilities(self, photos: Photos) -> np.ndarray:
        """Every class's probability: shape (photos, classes), in the order of `class_names`."""
        rows = [or_raise(result) for _, result in self._score(photos)]
        return np.array(rows, np.float32).reshape(-1, len(self.class_names))

    def _score(self, photos: Photos) -> Iterator[tuple[str, np.ndarray | ImageError]]:
        return self._scorer.score((name, photo, name) for name, photo in named_photos(photos))

    def _best(self, probabilities: np.ndarray, top_k: int) -> list[Prediction]:
        return [
            Prediction(i, self.class_names[i], self.labels[i], float(probabilities[i]))
            for i in ranking(probabilities)[:top_k].tolist()
        ]


def named_photos(photos: Photos) -> Iterator[tuple[str, PhotoInput]]:
    """Each photo with the name that results and errors give it."""
    photos = _as_array_if_tensor(photos)
    is_one = isinstance(photos, str | os.PathLike | bytes | bytearray | memoryview | Image.Image)
    if isinstance(photos, np.ndarray) and photos.dtype.kind not in "OUS":
        is_one = photos.ndim != 4
    elif not is_one and not isinstance(photos, Iterable):
        raise UsageError(f"Pass paths, encoded bytes or uint8 RGB arrays; received {photos!r}.")
    many: Any = [photos] if is_one else photos
    for index, photo in enumerate(many):
        if isinstance(photo, str | os.PathLike):
            yield from ((path, path) for path in expand_folders([photo]))
        else:
            yield f"photo {index}", _as_array_if_tensor(photo)


def _as_array_if_tensor(value: Any) -> Any:
    return value.numpy() if hasattr(value, "numpy") else value


def or_raise(result: Any) -> Any:
    if isinstance(result, ImageError):
        raise result
    return result
