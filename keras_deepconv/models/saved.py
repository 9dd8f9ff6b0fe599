"""Models together with their class names: saving them, and opening ours and users' own."""

import dataclasses
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers

from keras_deepconv.errors import UsageError, WeightsError, first_line
from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.labels import Classes, imagenet_classes
from keras_deepconv.layers import ModelInfo, PreprocessInput
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import last_activation, logits
from keras_deepconv.protocols import DEFAULT_SCALE

# Keras's own `preprocess_input` leaves a Stack in the graph.
_NORMALIZERS = {"PreprocessInput", "Rescaling", "Normalization", "Stack"}


@dataclass(frozen=True)
class LabelledModel:
    """A classifier as the rest of the package needs it.

    Attributes:
        graph: From float RGB pixels in 0-255, `side` by `side`, to probabilities.
        provenance: The network, its first weights, their licence, and measured accuracy.
    """

    name: str
    graph: Graph
    classes: Classes
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def side(self) -> int:
        return self.graph.input_shape[0] or PAPER_SIDE

    @property
    def scale(self) -> int:
        return self.provenance.get("scale", DEFAULT_SCALE)


def with_info(
    model: keras.Model,
    class_names: Sequence[str],
    provenance: dict[str, Any],
    multi_label: bool = False,
) -> keras.Model:
    """The model that a run saves: the main head of `model`, a softmax, and the class names."""
    scores = model.output["main"] if isinstance(model.output, dict) else model.output
    probabilities = layers.Activation(
        "sigmoid" if multi_label else "softmax", name="probabilities", dtype="float32"
    )(scores)
    return ending_in_info(model, probabilities, class_names, provenance)


def ending_in_info(
    model: keras.Model, answers: Any, class_names: Sequence[str], provenance: dict[str, Any]
) -> keras.Model:
    outputs = ModelInfo(class_names, json.dumps(provenance))(answers)
    return keras.Model(model.input, outputs, name=model.name)


def add_provenance(model: keras.Model, **facts: Any) -> None:
    model.layers[-1].provenance = json.dumps(read_info(model)[1] | facts)


def read_model(path: Path) -> keras.Model:
    if not zipfile.is_zipfile(path):
        raise WeightsError(f"{path} is empty, cut off or not a .keras file.")
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # Keras wraps whatever a layer raises.
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, WeightsError):
            cause = cause.__cause__ or cause.__context__
        raise WeightsError(f"Cannot load {path}: {first_line(cause or error)}.") from error


def peek_provenance(path: Path) -> dict[str, Any] | None:
    """What `with_info` stored in a file, without loading the model; None for any other file."""
    try:
        with zipfile.ZipFile(path) as archive:
            last = json.loads(archive.read("config.json"))["config"]["layers"][-1]
        return json.loads(last["config"]["provenance"])
    except (OSError, LookupError, TypeError, ValueError, zipfile.BadZipFile):
        return None


def read_info(model: keras.Model) -> tuple[list[str] | None, dict[str, Any]]:
    """The class names and provenance that `with_info` stored, if it did."""
    last = model.layers[-1]
    if not isinstance(last, ModelInfo):
        return None, {}
    return last.class_names, json.loads(last.provenance)


def pixel_graph(model: keras.Model, name: str, *, preprocessing: Any = None) -> Graph:
    """`model` on square RGB pixels, normalised exactly once."""
    graph = Graph.of(model)
    height, width, channels = (*graph.input_shape, None, None, None)[:3]
    if len(graph.input_shape) != 3 or height != width or channels not in (1, 3):
        raise UsageError(
            f"{name} must take square RGB or grey images; it takes {graph.input_shape}."
        )
    side = height or PAPER_SIDE
    if not _normalizes_itself(graph):
        graph = graph.before(PreprocessInput(), graph.input_shape)
    if channels == 1:
        graph = graph.before(_fixed_mix([[0.299], [0.587], [0.114]]), graph.input_shape)
    return dataclasses.replace(graph, input_shape=(side, side, 3))


def label(
    model: keras.Model,
    name: str,
    class_names: Any = None,
    provenance: dict[str, Any] | None = None,
    *,
    preprocessing: Any = None,
) -> LabelledModel:
    """Wraps any Keras classifier. With no names, 1,000 outputs are ImageNet's, others numbered."""
    stored_names, stored_provenance = read_info(model)
    graph = pixel_graph(model, name, preprocessing=preprocessing)
    shape = graph.shapes()[graph.output]
    if len(shape) != 1 or not any(isinstance(step.layer, layers.Dense) for step in graph.steps):
        raise UsageError(f"{name} is not a classifier: it has no top, and returns shape {shape}.")
    count = shape[0]
    if count == 1:  # A binary classifier's one output is the odds of its second class.
        both = layers.Dense(2, use_bias=False)
        both.build((None, 1))
        both.set_weights([np.array([[0.0, 1.0]])])
        graph, count = logits(graph).then(both), 2
    if last_activation(graph) not in ("softmax", "sigmoid"):
        graph = graph.then(layers.Softmax(dtype="float32"))

    names = class_names if class_names is not None else stored_names
    if names is not None and (len(names) != count or len(set(names)) != count):
        raise UsageError(
            f"`class_names` needs {count} different names; received {len(set(names))}."
        )
    if names is None and count == len(imagenet_classes()):
        classes = imagenet_classes()
    else:
        classes = Classes.named(map(str, range(count) if names is None else names))
    provenance = provenance or stored_provenance
    if last_activation(graph) == "sigmoid":
        provenance = provenance | {"multi_label": True}
    return LabelledModel(name, graph, classes, provenance)


def _normalizes_itself(graph: Graph) -> bool:
    for step in graph.steps:
        if isinstance(step.layer, layers.Conv2D):
            break
        if type(step.layer).__name__ in _NORMALIZERS:
            return True
    return False


def _fixed_mix(matrix: list[list[float]]) -> keras.Layer:
    layer = layers.Conv2D(len(matrix[0]), 1, use_bias=False, dtype="float32")
    layer.build((None, None, None, len(matrix)))
    layer.set_weights([np.array(matrix)[None, None]])
    return layer
