"""One feature vector for each photo of a data set."""

from collections.abc import Sequence

import numpy as np
from keras import layers

from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.source import Example, Source
from keras_deepconv.errors import UsageError
from keras_deepconv.inference.classifier import or_raise
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.labels import Classes
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.loading import load_graph
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.features import joined
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import feature_tensor
from keras_deepconv.protocols import WHOLE
from keras_deepconv.training.starts.anatomy import anatomy_of

MOST_PHOTOS = 50_000


def photo_features(choice: ModelChoice, source: Source, examples: Sequence[Example]) -> np.ndarray:
    """The model's upper blocks on each whole photo, each centred and brought to one scale."""
    if len(examples) > MOST_PHOTOS:
        raise UsageError(
            f"With `model`, `check` takes up to {MOST_PHOTOS:,} photos; {source.location} has "
            f"{len(examples):,}. Check it in parts."
        )
    graph, _ = load_graph(choice)
    graph = graph.up_to(feature_tensor(graph))
    parts = [_pooled(graph.up_to(tensor)) for tensor in anatomy_of(graph).taps or [graph.output]]
    widths = [part.shapes()[part.output][0] for part in parts]
    runtime = KerasRuntime(LabelledModel(choice.name, joined(parts), Classes((), ())))

    rows = {example.name: row for row, example in enumerate(examples)}
    items = ((rows[e.name], encoded, e.name) for e, encoded in source.read(examples))
    features = np.zeros((len(examples), sum(widths)), np.float32)
    for row, result in progress_bar(Scorer([runtime], WHOLE).score(items), "Features", len(rows)):
        features[row] = or_raise(result)
    for block in np.split(features, np.cumsum(widths)[:-1], axis=1):
        block -= block.mean(axis=0)
        block /= np.sqrt(block.var(axis=0).mean()) or 1.0
    return features


def _pooled(graph: Graph) -> Graph:
    is_map = len(graph.shapes()[graph.output]) == 3
    return graph.then(layers.GlobalAveragePooling2D()) if is_map else graph
