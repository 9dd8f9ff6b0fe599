"""Turns photos into feature vectors or feature maps."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import keras
import numpy as np

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.digests import digest_of_values
from keras_deepconv.errors import ImageError, UsageError, require_choice
from keras_deepconv.images.reading import PhotoInput
from keras_deepconv.inference.classifier import Photos, named_photos, or_raise
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.runtimes.runtime import PRECISIONS
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.labels import Classes
from keras_deepconv.models.arguments import (
    ModelArgument,
    Preprocessing,
    WeightsArgument,
    choose_models,
)
from keras_deepconv.models.loading import load_graph
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.features import FeatureSettings, feature_graph, joined, layer_outputs
from keras_deepconv.passes.graph import Graph
from keras_deepconv.protocols import CENTER

Tag = TypeVar("Tag")


class FeatureExtractor:
    """Turns photos into the features that a network computes on the way to its answer.

    Args:
        model: A network name such as "googlenet", a run folder, a `.keras` file or a Keras model.
            The vectors of a list of models are joined end to end.
        weights: For a network name, "imagenet" (the default), "torchvision" or a file. For
            several models, a list in the same order.
        layers: The names of the layers whose outputs are joined. By default, the features are
            the input of the last dense layer.
        before_activation: Whether to take each layer's values before its ReLU.
        pooling: How a feature map becomes a vector: "avg" or "max". "none" keeps each layer whole.
        scales: Short sides at which to run over the whole photo and its mirror, as the VGG paper
            does. By default, the features come from the centre crop.
        combine: Whether to "average" the vectors of the `scales`, or to "stack" them.
        normalize: Whether to give each model's vector, and the whole, length 1. By default this
            is done only with `scales`.
        precision: "float32" or "bfloat16".
        batch_size: The number of crops to run at once. By default, what suits the device.
        preprocessing: What your own Keras model expects: "rgb" (0-255), "unit" (0-1), "caffe",
            "tf", "torch", or a function of RGB pixels.

    Attributes:
        shapes: The shape of one photo's features, under the key "features". With
            `pooling="none"`, there is a shape under each layer's name.

    Raises:
        UsageError: If the model has no such layer, or if a setting would have no effect.

    Example:
        >>> extractor = keras_deepconv.FeatureExtractor("vgg16", layers=["fc1"], normalize=True)
        >>> vectors = extractor.extract(["a.jpg", "b.jpg"])
    """

    @checks_types
    def __init__(
        self,
        model: ModelArgument = "googlenet",
        weights: WeightsArgument = None,
        *,
        layers: Sequence[str] = (),
        before_activation: bool = False,
        pooling: str = "avg",
        scales: Sequence[int] | None = None,
        combine: str = "average",
        normalize: bool | None = None,
        precision: str = "float32",
        batch_size: int | None = None,
        preprocessing: Preprocessing = None,
    ) -> None:
        require_choice("precision", precision, PRECISIONS)
        self.precision = precision
        self.settings = FeatureSettings(
            layers, before_activation, pooling, scales, combine, normalize
        )
        if combine != "average" and scales is None:
            raise UsageError("`combine` has no effect without `scales`; drop it, or give those.")
        self.choices = choose_models(model, weights, preprocessing=preprocessing)
        graphs, self.provenances = zip(*map(load_graph, self.choices), strict=True)
        self.graph, self.shapes = _features_of(graphs, self.settings)
        unlabelled = LabelledModel(
            self.choices[0].name, self.graph, Classes((), ()), self.provenances[0]
        )
        self.scale = unlabelled.scale
        self._runtime = KerasRuntime(unlabelled, precision)
        self._scorer = Scorer([self._runtime], CENTER, batch_size)

    def extract(self, photos: Photos) -> np.ndarray | dict[str, np.ndarray]:
        """Computes the features of photos, in memory.

        Args:
            photos: A path, a folder, encoded bytes, a file object, a Pillow image or `uint8` RGB
                pixels, or any number of these. A folder stands for the photos under it.

        Returns:
            A float32 array with a row for each photo. With `pooling="none"`, a dict with such an
            array for each layer.

        Raises:
            ImageError: At the first photo that cannot be read.

        Example:
            >>> keras_deepconv.FeatureExtractor("googlenet").extract("photo.jpg").shape
            (1, 1024)
        """
        results = self.stream((None, photo, name) for name, photo in named_photos(photos))
        rows = [or_raise(result) for _, result in results]
        arrays = {
            name: np.array([row[name] for row in rows], np.float32).reshape(-1, *shape)
            for name, shape in self.shapes.items()
        }
        return arrays if self.settings.pooling == "none" else arrays["features"]

    def stream(
        self, photos: Iterable[tuple[Tag, PhotoInput, str]]
    ) -> Iterator[tuple[Tag, dict[str, np.ndarray] | ImageError]]:
        """Computes features one photo at a time, and goes on after a photo that cannot be read.

        Args:
            photos: Triples of any tag, a photo, and the name that errors call it by.

        Returns:
            An iterator of pairs: a tag, and its photo's arrays under the keys of `shapes`, or
            else its `ImageError`.

        Example:
            >>> extractor = keras_deepconv.FeatureExtractor("googlenet")
            >>> for row_id, arrays in extractor.stream([(17, "a.jpg", "a.jpg")]):
            ...     print(row_id, arrays["features"].shape)
        """
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])[:-1]
        for tag, row in self._scorer.score(photos):
            if isinstance(row, ImageError):
                yield tag, row
            else:
                parts = dict(zip(self.shapes, np.split(row.astype(np.float32), ends), strict=True))
                yield tag, {name: parts[name].reshape(shape) for name, shape in self.shapes.items()}

    def digest(self) -> str:
        """Identifies the features by the models' content and the settings, whatever their paths.

        Returns:
            A SHA-256 in hexadecimal. Extractors with the same digest give the same features.

        Example:
            >>> cache_key = keras_deepconv.FeatureExtractor("googlenet").digest()
        """
        return digest_of_values(self._runtime.digest(), self.scale, described_settings(self))


def described_settings(extractor: FeatureExtractor) -> dict[str, Any]:
    """The settings that change the features, as JSON values."""
    settings = extractor.settings
    return dataclasses.asdict(settings) | {
        "layers": settings.layer_names,
        "scales": None if settings.scales is None else list(map(int, settings.scales)),
        "precision": extractor.precision,
    }


def _features_of(
    graphs: Sequence[Graph], settings: FeatureSettings
) -> tuple[Graph, dict[str, tuple[int, ...]]]:
    """A graph that ends in one vector, and the shapes of the arrays that this vector holds."""
    if settings.pooling == "none":
        if len(graphs) > 1:
            raise UsageError('`pooling="none"` takes one model at a time.')
        parts = layer_outputs(graphs[0], settings)
        shapes = {name: _output_shape(part) for name, part in parts.items()}
        return joined([part.then(keras.layers.Flatten()) for part in parts.values()]), shapes
    if settings.pooling != "avg" and not _takes_a_map(graphs, settings):
        raise UsageError(
            "`pooling` has no effect, because no chosen layer makes a feature map. Drop it, or "
            "name a convolution in `layers`."
        )
    graph = feature_graph(graphs, settings)
    return graph, {"features": _output_shape(graph)}


def _takes_a_map(graphs: Sequence[Graph], settings: FeatureSettings) -> bool:
    parts = (part for graph in graphs for part in layer_outputs(graph, settings).values())
    return any(len(_output_shape(part)) == 3 for part in parts)


def _output_shape(graph: Graph) -> tuple[int, ...]:
    return graph.shapes()[graph.output]
