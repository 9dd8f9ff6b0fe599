"""Feature vectors and maps: in memory, or streamed to disk."""

import dataclasses
import hashlib
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from keras import layers

from keras_deepconv.checkpoints.feature_store import FeatureStore
from keras_deepconv.checkpoints.saved import LabelledModel
from keras_deepconv.data.scan import report_unreadable
from keras_deepconv.data.source import Source
from keras_deepconv.data.unlabelled import open_photos
from keras_deepconv.errors import ImageError, UsageError, require_choice
from keras_deepconv.files import Location
from keras_deepconv.inference.keras_runtime import KerasRuntime
from keras_deepconv.inference.runtime import PRECISIONS
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.labels import Classes
from keras_deepconv.passes.features import FeatureSettings, feature_graph, joined, layer_outputs
from keras_deepconv.progress import log, progress_bar
from keras_deepconv.protocols import CENTER
from keras_deepconv.tasks.classifier import Photos, named_photos, or_raise
from keras_deepconv.tasks.loading import load_graph
from keras_deepconv.tasks.model_arguments import ModelArgument, WeightsArgument, choose_models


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


@dataclass(frozen=True)
class FeatureFiles:
    """`arrays` maps each `.npy` file to its shape. Its rows are those of `file_list`."""

    output_dir: str
    file_list: str
    arrays: dict[str, list[int]]
    images: int
    skipped: int


def extract_features(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: WeightsArgument = None,
    *,
    data_dir: Location | None = None,
    **settings: Any,
) -> FeatureFiles:
    """Writes the features of every photo in `data` to disk. Calling it again resumes.

    Args:
        data: Any folder of photos, a CSV of `file,label`, or `tfds:NAME`.
        settings: Those of `FeatureExtractor`.
    """
    source = open_photos(data, data_dir)
    extractor = FeatureExtractor(model, weights, **settings)
    described = dataclasses.asdict(extractor.settings) | {
        "models": [[choice.name, str(choice.weights)] for choice in extractor.choices],
        "precision": settings.get("precision", "float32"),
        "photos": _fingerprint(source),
    }
    store = FeatureStore(Path(output_dir).expanduser(), described, extractor.shapes)
    if not store.is_finished:
        if store.photos_done:
            log.info("Resuming after %d photos.", store.photos_done)
        remaining = itertools.islice(source.items(), store.photos_done, None)
        results = extractor.stream(
            (example, encoded, example.name) for example, encoded in remaining
        )
        with store.appending() as append:
            left = len(source) - store.photos_done if len(source) else None
            for example, result in progress_bar(results, "Features", left):
                append(example, result)
        report_unreadable(source.location, store.unreadable, store.rows)
        store.finish()
    arrays = {str(store.array_path(name)): [store.rows, *s] for name, s in extractor.shapes.items()}
    return FeatureFiles(
        str(store.folder), str(store.file_list), arrays, store.rows, len(store.unreadable)
    )


def _fingerprint(source: Source) -> str:
    """Changes when a file is added, removed, renamed or resized."""
    if source.location.startswith("tfds:"):
        return f"{source.location} {len(source)}"
    digest = hashlib.sha256()
    for example, path in source.items():
        size = Path(str(path)).stat().st_size if Path(str(path)).is_file() else -1
        digest.update(f"{example.name!a} {size}\n".encode())
    return digest.hexdigest()
