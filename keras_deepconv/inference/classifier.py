"""Photos in, names and probabilities out."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.errors import ImageError, UsageError, require_count, require_fraction
from keras_deepconv.images.file_objects import FileObject, is_file_object, read_file_object
from keras_deepconv.images.listing import expand_folders
from keras_deepconv.images.reading import PhotoInput
from keras_deepconv.inference.ranking import ranking
from keras_deepconv.inference.runtimes.opening import open_runtime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.inference.served.opening import open_served, refuse_fixed_settings
from keras_deepconv.inference.served.scorer import ServedScorer, require_every_class
from keras_deepconv.inference.sorting import SortedFolder
from keras_deepconv.models.arguments import (
    ClassNames,
    ModelArgument,
    Preprocessing,
    WeightsArgument,
    choose_models,
)
from keras_deepconv.protocols import find_protocol
from keras_deepconv.records import MultiLabelPrediction, Prediction

Photos = PhotoInput | FileObject | Iterable[PhotoInput | FileObject]

_SURE_FROM = 0.7


class Classifier:
    """Names what is in photos. Build it once; it is safe to call from several threads.

    Args:
        model: A network ("googlenet", "vgg16", ...), a run folder, a `.keras`, `.tflite` or
            `.onnx` file, or a Keras model. A list of them is an ensemble. It may also be the
            folder that `export_model` wrote, or its address on TF Serving's REST port.
        weights: For a network, "imagenet" (the default), "torchvision" or a file. For an
            ensemble, a list in the same order.
        protocol: Which views of each photo to average: "center", "whole", "crops10",
            "crops144", "crops150", "dense", "dense_multiscale" or "dense_and_crops". A model that
            was trained on whole photos sees those in place of the centre crop.
        scales: Short sides, in pixels, to use in place of the protocol's own.
        precision: "float32" or "bfloat16".
        batch_size: How many crops to run at once. By default, what suits the device.
        preprocessing: What your own Keras model or weights file takes: "rgb" (0-255), "unit"
            (0-1), Keras's "caffe", "tf" or "torch", or a function of a float32 batch of RGB
            pixels. For an ensemble it may be a list, with None for models that know theirs.
        class_names: A name for each output, or a text file with one on each line.
        runtime: "auto", "tensorflow" or "openvino". With "auto", OpenVINO runs the crops on a CPU
            if it is installed.
        timeout: For a server's address, the seconds to wait for each answer. The default is 60.

    Raises:
        UsageError: If an argument is wrong or has no effect, if a Keras model's input convention
            is not known, or if TensorFlow ran before this process was forked.
        WeightsError: If a file is damaged or holds another network.
        ServingError: If a server cannot be reached, or does not have the model.

    Example:
        >>> classifier = Classifier("googlenet")
        >>> mine = Classifier("pets.keras", preprocessing="unit", class_names=["cat", "dog"])
    """

    @checks_types
    def __init__(
        self,
        model: ModelArgument = "googlenet",
        weights: WeightsArgument = None,
        *,
        protocol: str = "center",
        scales: Sequence[int] | None = None,
        precision: str = "float32",
        batch_size: int | None = None,
        preprocessing: Preprocessing | Sequence[Preprocessing] = None,
        class_names: ClassNames = None,
        runtime: str = "auto",
        timeout: float | None = None,
    ) -> None:
        chosen = find_protocol(protocol, scales)
        choices = choose_models(
            model, weights, preprocessing=preprocessing, class_names=class_names
        )
        self._scorer: Scorer | ServedScorer
        if served := open_served(choices, timeout):
            fixed = {
                "protocol": protocol != "center",
                "scales": scales is not None,
                "precision": precision != "float32",
                "runtime": runtime != "auto",
            }
            refuse_fixed_settings(served, fixed)
            self._scorer = ServedScorer(served, batch_size)
        else:
            runtimes = [open_runtime(choice, precision, runtime=runtime) for choice in choices]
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
    def multi_label(self) -> bool:
        """Whether a photo can have several classes, each with a probability of its own."""
        return self._scorer.thresholds is not None

    @property
    def runtime(self) -> str:
        """The library that has run the model's convolutions."""
        return " + ".join(dict.fromkeys(runtime.library for runtime in self._scorer.runtimes))

    def predict(self, photos: Photos, top_k: int = 5) -> list[list[Prediction]]:
        """Finds the most likely classes of each photo.

        Args:
            photos: A path, a folder, encoded bytes, a file object, a Pillow image or `uint8` RGB
                pixels; or any number of them. A folder stands for the photos under it, by name.
            top_k: How many classes to return for each photo.

        Returns:
            For each photo, its predictions, best first. A multi-label model's are
            `MultiLabelPrediction`s, and include every present class, even beyond `top_k`.

        Raises:
            ImageError: At the first photo that cannot be read. `stream` goes on instead.

        Example:
            >>> (predictions,) = classifier.predict("cat.jpg", top_k=3)
            >>> print(predictions[0].label, predictions[0].probability)
        """
        return [or_raise(result) for _, result in self.stream(photos, top_k)]

    def stream(
        self, photos: Photos, top_k: int = 5
    ) -> Iterator[tuple[str, list[Prediction] | ImageError]]:
        """Predicts as the photos are read, in constant memory, and goes on after a bad photo.

        Args:
            photos: A path, a folder, encoded bytes, a file object, a Pillow image or `uint8` RGB
                pixels; or any number of them. A folder stands for the photos under it, by name.
            top_k: How many classes to return for each photo.

        Returns:
            An iterator of each photo's name with its predictions, or with the `ImageError` that
            says why it has none.

        Raises:
            UsageError: If an item is not a photo at all, such as an array of floats.

        Example:
            >>> for name, result in classifier.stream("photos"):
            ...     print(name, result)
        """
        require_count("top_k", top_k)
        return (
            (name, result if isinstance(result, ImageError) else self._best(result, top_k))
            for name, result in self._score(photos)
        )

    @checks_types
    def sort(
        self,
        photos: Location | Sequence[Location],
        output_dir: Location,
        *,
        min_probability: float | None = None,
        link: bool = False,
        top_k: int = 5,
    ) -> list[tuple[str, list[Prediction] | ImageError]]:
        """Copies photos into a folder for each class. The originals stay as they are.

        Args:
            photos: A file or a folder, or a list of them.
            output_dir: A new folder, or one that this model has sorted into with these settings.
            min_probability: A photo whose best class is less likely goes into `_unsure`. The
                default is 0.7. A multi-label model uses its own thresholds, and puts a photo into
                the folder of each class that is present.
            link: Whether to make symbolic links in place of copies.
            top_k: How many classes to return for each photo.

        Returns:
            Each photo's name with its predictions, or with the `ImageError` that left it unsorted.

        Raises:
            UsageError: If `output_dir` holds anything else, or overlaps `photos`.

        Example:
            >>> keras_deepconv.Classifier("runs/flowers").sort("new_photos", "sorted")
        """
        if min_probability is not None and self.multi_label:
            raise UsageError("`min_probability` has no effect on a multi-label model; drop it.")
        least = _SURE_FROM if min_probability is None else min_probability
        require_fraction("min_probability", least)
        if not self.labels:
            raise UsageError("This server does not list its classes; pass `class_names`.")
        sources = [photos] if isinstance(photos, str | os.PathLike) else photos
        digests = [runtime.digest() for runtime in self._scorer.runtimes]
        model = [digests, self.labels, dataclasses.asdict(self._scorer.protocol)]
        folder, paths = (
            SortedFolder(output_dir, sources, model, least, link),
            expand_folders(sources),
        )
        placed = folder.fill(self.stream(paths, top_k), self.labels)
        return list(progress_bar(placed, "Sorting", len(paths)))

    def probabilities(self, photos: Photos) -> np.ndarray:
        """Computes the probability of every class.

        Args:
            photos: A path, a folder, encoded bytes, a file object, a Pillow image or `uint8` RGB
                pixels; or any number of them. A folder stands for the photos under it, by name.

        Returns:
            A float32 array of shape (photos, classes), in the order of `class_names`.

        Raises:
            ImageError: At the first photo that cannot be read.

        Example:
            >>> classifier.probabilities(["cat.jpg", "dog.jpg"]).shape
            (2, 1000)
        """
        rows = [or_raise(result) for _, result in self._score(photos)]
        if isinstance(self._scorer, ServedScorer):
            if not self._scorer.knows_classes:
                raise UsageError("This server does not list its classes; pass `class_names`.")
            for row in rows:
                require_every_class(row, "`probabilities`")
        return np.array(rows, np.float32).reshape(-1, len(self.class_names))

    def _score(self, photos: Photos) -> Iterator[tuple[str, np.ndarray | ImageError]]:
        return self._scorer.score((name, photo, name) for name, photo in named_photos(photos))

    def _best(self, probabilities: np.ndarray, top_k: int) -> list[Prediction]:
        def fields(index: int) -> tuple[int, str, str, float]:
            return index, self.class_names[index], self.labels[index], float(probabilities[index])

        order, thresholds = ranking(probabilities), self._scorer.thresholds
        if isinstance(self._scorer, ServedScorer):  # An export names only its best classes.
            order = order[: np.isfinite(probabilities).sum()]
        if thresholds is None:
            return [Prediction(*fields(index)) for index in order[:top_k].tolist()]
        present = (probabilities >= thresholds).tolist()
        return [
            MultiLabelPrediction(*fields(index), present[index])
            for rank, index in enumerate(order.tolist())
            if rank < top_k or present[index]
        ]


def named_photos(photos: Photos) -> Iterator[tuple[str, PhotoInput]]:
    """Each photo with the name that results and errors give it.

    File objects are read here, on the caller's thread: a generator may close each one as soon as
    the next is asked for.
    """
    photos = _as_array_if_tensor(photos)
    many: Any = [photos] if _is_one_photo(photos) else photos
    if not isinstance(many, Iterable) or isinstance(many, Mapping):
        raise UsageError(
            f"Pass paths, encoded bytes, file objects or uint8 RGB arrays; received {photos!r}."
        )
    for index, photo in enumerate(many):
        if isinstance(photo, str | os.PathLike):
            yield from ((path, path) for path in expand_folders([photo]))
        elif is_file_object(photo):
            yield _read_or_defer(photo, f"photo {index}")
        else:
            yield f"photo {index}", _as_array_if_tensor(photo)


def or_raise(result: Any) -> Any:
    """Returns `result`, or raises it if it is an `ImageError`."""
    if isinstance(result, ImageError):
        raise result
    return result


def _is_one_photo(photos: Any) -> bool:
    if isinstance(photos, np.ndarray) and photos.dtype.kind not in "OUS":
        return photos.ndim != 4
    single = str | os.PathLike | bytes | bytearray | memoryview | Image.Image
    return isinstance(photos, single) or is_file_object(photos)


def _read_or_defer(file: Any, default_name: str) -> tuple[str, PhotoInput]:
    try:
        content, name = read_file_object(file)
    except ImageError:  # Decoding fails the same way, and reports it as this photo's result.
        return default_name, file
    return name or default_name, content


def _as_array_if_tensor(value: Any) -> Any:
    return value.numpy() if hasattr(value, "numpy") else value
