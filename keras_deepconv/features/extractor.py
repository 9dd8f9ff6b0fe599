"""Turns photos into feature vectors or maps."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from keras import layers

from keras_deepconv.errors import ImageError, UsageError, require_choice
from keras_deepconv.inference.classifier import Photos, named_photos, or_raise
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.runtimes.runtime import PRECISIONS
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.labels import Classes
from keras_deepconv.models.arguments import ModelArgument, WeightsArgument, choose_models
from keras_deepconv.models.loading import load_graph
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.features import FeatureSettings, feature_graph, joined, layer_outputs
from keras_deepconv.protocols import CENTER


class FeatureExtractor:
    """Turns photos into features.

    The arguments that it shares with `Classifier` mean the same. The vectors of several models are
    joined end to end.

    Args:
        settings: Those of `FeatureSettings`: `layers`, `before_activation`, `pooling`, `scales`,
            `combine` and `normalize`.

    Attributes:
        shapes: The shape of one photo's features: under "features", or with `pooling="none"`
            under each layer's name.
    """

    def __init__(
        self,
        model: ModelArgument = "googlenet",
        weights: WeightsArgument = None,
        *,
        precision: str = "float32",
        batch_size: int | None = None,
        **settings: Any,
    ) -> None:
        require_choice("precision", precision, PRECISIONS)
        self.settings = FeatureSettings(**settings)
        self.choices = choose_models(model, weights)
        graphs, self.provenances = zip(*map(load_graph, self.choices), strict=True)
        if self.settings.pooling != "none":
            self.graph = feature_graph(graphs, self.settings)
            self.shapes = {"features": self.graph.shapes()[self.graph.output]}
        elif len(graphs) == 1:
            maps = layer_outputs(graphs[0], self.settings)
            self.shapes = {name: graph.shapes()[graph.output] for name, graph in maps.items()}
            self.graph = joined([graph.then(layers.Flatten()) for graph in maps.values()])
        else:
            raise UsageError("Whole maps come from one model at a time.")
        unlabelled = LabelledModel(
            self.choices[0].name, self.graph, Classes((), ()), self.provenances[0]
        )
        self.scale = unlabelled.scale
        self._scorer = Scorer([KerasRuntime(unlabelled, precision)], CENTER, batch_size)

    def extract(self, photos: Photos) -> Any:
        """One row for each photo: an array, or for whole maps a dict of them by layer."""
        results = self.stream((None, photo, name) for name, photo in named_photos(photos))
        rows = [or_raise(result) for _, result in results]
        arrays = {
            name: np.array([row[name] for row in rows], np.float32).reshape(-1, *shape)
            for name, shape in self.shapes.items()
        }
        return arrays if self.settings.pooling == "none" else arrays["features"]

    def stream(self, photos: Iterable[tuple[Any, Any, str]]) -> Iterator[tuple[Any, Any]]:
        """For each `(tag, photo, name)`, the tag with a dict like `shapes` or an `ImageError`."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])[:-1]
        for tag, row in self._scorer.score(photos):
            if isinstance(row, ImageError):
                yield tag, row
            else:
                parts = zip(
                    self.shapes.items(), np.split(row.astype(np.float32), ends), strict=True
                )
                yield tag, {name: part.reshape(shape) for (name, shape), part in parts}
