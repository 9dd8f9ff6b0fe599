"""Models together with their class names: saving them, and opening ours and users' own."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers

from keras_deepconv._util.progress import log
from keras_deepconv.errors import WeightsError, first_line
from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.labels import Classes, imagenet_classes
from keras_deepconv.layers import ModelInfo
from keras_deepconv.models import pixels
from keras_deepconv.models.arguments import Preprocessing
from keras_deepconv.models.backbones import has_imagenet_top
from keras_deepconv.models.class_names import ClassNames, numbered_classes, renamed
from keras_deepconv.models.probabilities import ending_in_probabilities
from keras_deepconv.models.thresholds import MULTI_LABEL_KEY
from keras_deepconv.models.untouched import Untouched
from keras_deepconv.passes.graph import Graph, can_open
from keras_deepconv.passes.probing import run_on_array
from keras_deepconv.protocols import DEFAULT_SCALE, Scale


@dataclass(frozen=True)
class LabelledModel:
    """A classifier as the rest of the package needs it.

    Attributes:
        graph: From float RGB pixels in 0-255, `side` by `side`, to probabilities.
        provenance: The network, its first weights, their licence, and measured accuracy.
        untouched: The Keras model that `graph` was made from.
        is_ours: Whether we built that model. Rewrites of any other are checked before use.
        can_change: Whether a user still holds that model, and may train it further.
    """

    name: str
    graph: Graph
    classes: Classes
    provenance: dict[str, Any] = field(default_factory=dict)
    untouched: Untouched | None = None
    is_ours: bool = True
    can_change: bool = False

    @property
    def side(self) -> int:
        return self.graph.input_shape[0] or PAPER_SIDE

    @property
    def scale(self) -> Scale:
        return self.provenance.get("scale", DEFAULT_SCALE)

    def reference(self, crops: np.ndarray) -> np.ndarray:
        """The probabilities that the untouched Keras model gives `uint8` RGB crops."""
        if self.untouched is None:
            return run_on_array(self.graph, crops.astype(np.float32))
        return self.untouched.probabilities(crops)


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
    """Adds to the provenance of a model that ends in a `ModelInfo` layer."""
    model.layers[-1].provenance = json.dumps(read_info(model)[1] | facts)


def read_model(path: Path) -> keras.Model:
    if not zipfile.is_zipfile(path):
        raise WeightsError(f"{path} is empty, cut off or not a .keras file.")
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # Keras wraps whatever a layer raises.
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, WeightsError):
            cause = cause.__cause__ or cause.__context__
        if cause is not None:
            raise WeightsError(f"Cannot load {path}: {first_line(cause)}.") from error
        raise WeightsError(
            f"Cannot load {path}: {first_line(error)}. If it holds your own functions or layers, "
            "load it with keras.saving.load_model and pass the model itself."
        ) from error
    if not isinstance(model, keras.Model):
        raise WeightsError(f"{path} holds a {type(model).__name__}, and not a model.")
    # Compiling would restore the optimizer too, and only the loss says anything about outputs.
    model.loss = (_read_config(path).get("compile_config") or {}).get("loss")
    return model


def peek_provenance(path: Path) -> dict[str, Any] | None:
    """What `with_info` stored in a file, without loading the model; None for any other file."""
    try:
        last = _read_config(path)["config"]["layers"][-1]
        return json.loads(last["config"]["provenance"])
    except (OSError, LookupError, TypeError, ValueError, zipfile.BadZipFile):
        return None


def read_info(model: keras.Model) -> tuple[list[str] | None, dict[str, Any]]:
    """The class names and provenance that `with_info` stored, if it did."""
    info = _info_layer(model)
    if info is None:
        return None, {}
    return info.class_names, json.loads(info.provenance)


def pixel_graph(model: keras.Model, name: str, *, preprocessing: Preprocessing = None) -> Graph:
    """`model` on square RGB pixels in 0-255. It need not be a classifier.

    Raises:
        UsageError: If its input convention is neither known nor stated with `preprocessing`.
    """
    return pixels.on_pixels(model, name, preprocessing, stored_facts(model))


def label(
    model: keras.Model,
    name: str,
    class_names: ClassNames = None,
    provenance: dict[str, Any] | None = None,
    *,
    preprocessing: Preprocessing = None,
    is_ours: bool = False,
) -> LabelledModel:
    """Wraps any Keras classifier.

    Args:
        class_names: By default the model's own, or ImageNet's for a published top, or numbers.
        provenance: By default the model's own.
        is_ours: Whether we have just built the model, so that it needs no check.
    """
    stored_names, stored_provenance = read_info(model)
    provenance = provenance or stored_provenance
    is_ours = is_ours or ends_in_info(model)
    graph, untouched = pixels.open_classifier(
        model, name, preprocessing, stored_facts(model), is_ours
    )
    is_imagenet = stored_names is None and has_imagenet_top(graph)
    graph, untouched, multi_label = ending_in_probabilities(graph, untouched, name)
    if multi_label:
        provenance = provenance | {MULTI_LABEL_KEY: True}

    if stored_names is not None:
        classes = Classes.named(stored_names)
    elif is_imagenet:
        classes = imagenet_classes()
    else:
        classes = numbered_classes(graph.shapes()[graph.output][0])
    if class_names is None and stored_names is None and not is_ours:
        naming = "taken to be ImageNet's" if is_imagenet else "numbered"
        log.info(f"The classes of {name} are {naming}; `class_names` gives them other names.")
    classes, provenance = renamed(classes, provenance, class_names, name)
    return LabelledModel(name, graph, classes, provenance, untouched, is_ours)


def _read_config(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("config.json"))


def ends_in_info(model: keras.Model) -> bool:
    return can_open(model) and isinstance(model.layers[-1], ModelInfo)


def _info_layer(model: keras.Model) -> ModelInfo | None:
    """The last layer, if it is a `ModelInfo`. A user may have nested our model in another."""
    last = model
    while can_open(last):
        last = last.layers[-1]
    return last if isinstance(last, ModelInfo) else None


def stored_facts(model: keras.Model) -> dict[str, Any] | None:
    """What a run stored about the input of `model`; None if no run did."""
    if _info_layer(model) is None:
        return None
    provenance = read_info(model)[1]
    if provenance.get("recipe") == "svm":  # It is saved with the layers that convert its input.
        provenance = {"preprocessing": "rgb"} | provenance
    if "preprocessing" in provenance and not ends_in_info(model):
        return None  # The layers that a user put in front may change what it takes.
    return provenance
