"""Turns a model argument into a Keras model with its class names."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras

from keras_deepconv.applications import assemble
from keras_deepconv.errors import UsageError
from keras_deepconv.layers import InputAdapter
from keras_deepconv.models import saved
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.kinds import CLASSIFIER, KINDS
from keras_deepconv.models.run_folder import MODEL, SETTINGS, RunFolder
from keras_deepconv.models.seen_photos import PROVENANCE_KEY, SeenPhotos
from keras_deepconv.networks import registry
from keras_deepconv.networks.blocks import CLASSIFIER_NAME, Top
from keras_deepconv.passes.graph import Graph
from keras_deepconv.records import KERAS_INPUT, Architecture
from keras_deepconv.strategies import require_tensorflow_backend
from keras_deepconv.weights.formats.checkpoint import Checkpoint

_INHERITED = ("network", "weights", "license", "credit", PROVENANCE_KEY)


def load(choice: ModelChoice) -> saved.LabelledModel:
    model, provenance = load_keras(choice)
    return saved.label(model, choice.name, choice.class_names, provenance)


def load_graph(choice: ModelChoice) -> tuple[Graph, dict[str, Any]]:
    """The model on RGB pixels, which need not be a classifier, and its provenance."""
    model, provenance = load_keras(choice)
    return saved.pixel_graph(model, choice.name), provenance


def task_of(choice: ModelChoice) -> str:
    """Which of the three kinds of model this is, without loading it."""
    source = choice.weights or choice.saved
    if choice.request is not None and not _is_saved_model(source):
        return CLASSIFIER
    if isinstance(source, keras.Model):
        return saved.read_info(source)[1].get("task", CLASSIFIER)
    with _saved_file(str(source)) as path:
        return (saved.peek_provenance(path) or {}).get("task", CLASSIFIER)


def load_keras(choice: ModelChoice, task: str = CLASSIFIER) -> tuple[keras.Model, dict[str, Any]]:
    """The model, and what is known of where it came from."""
    require_tensorflow_backend()
    if (found := task_of(choice)) != task:
        advice = f"`{KINDS[task].trained_by}` makes one"
        if task == CLASSIFIER:
            advice = f"use `{KINDS[found].run_by}`"
        raise UsageError(f"{choice.name} is a {found}, and this needs a {task}; {advice}.")
    if choice.request is not None and not _is_saved_model(choice.weights):
        return _load_network(choice.request, choice.weights)
    source = choice.weights or choice.saved
    if isinstance(source, keras.Model):
        model = source
    else:
        with _saved_file(str(source)) as path:
            model = saved.read_model(path)
    provenance = saved.read_info(model)[1]
    if PROVENANCE_KEY not in provenance and (run := run_folder_of(choice)):
        provenance |= SeenPhotos.of_digests(run.seen_digests()).as_provenance()
    if choice.request is not None and provenance.get("network") not in choice.request.candidates():
        raise UsageError(
            f"{choice.weights} is a whole {provenance.get('network', 'model')}, not weights for "
            f"{choice.name}; give it as `model`."
        )
    return model, provenance


@dataclass(frozen=True)
class StartingPoint:
    """Weights for a new run to begin from. `side` is None where only the network is known."""

    architecture: Architecture
    checkpoint: Checkpoint
    provenance: dict[str, Any]
    class_names: list[str] | None = None
    side: int | None = None


def starting_point(choice: ModelChoice) -> StartingPoint:
    if choice.request is not None and not _is_saved_model(choice.weights):
        return _read_network(choice.request, choice.weights)
    model, provenance = load_keras(choice)
    if provenance.get("network") not in registry.NETWORKS:
        raise UsageError(
            f"{choice.name} does not say which network it is; name the network as `model` and "
            "give the file as `weights`."
        )
    adapter = next((layer for layer in model.layers if isinstance(layer, InputAdapter)), None)
    checkpoint = Checkpoint(
        choice.name,
        {layer.name: layer.get_weights() for layer in model.layers},
        KERAS_INPUT if adapter is None else adapter.normalization,
    )
    origin = {key: provenance[key] for key in _INHERITED if key in provenance}
    architecture = registry.NETWORKS[provenance["network"]]
    class_names = saved.read_info(model)[0]
    return StartingPoint(architecture, checkpoint, origin, class_names, model.input_shape[1])


def run_folder_of(choice: ModelChoice) -> RunFolder | None:
    """The run that made this model, whether the folder or its `model.keras` was named."""
    source = choice.weights or choice.saved
    if isinstance(source, keras.Model):
        return None
    folder = RunFolder(str(source).removesuffix(MODEL) or ".")
    return folder if folder.has(SETTINGS) else None


def _is_saved_model(weights: Any) -> bool:
    """A run's model keeps its class names and input size, also when it is given as `weights`."""
    path = Path(weights).expanduser()
    return (path / SETTINGS).is_file() or saved.peek_provenance(path) is not None


def _saved_file(location: str) -> AbstractContextManager[Path]:
    if location.lower().endswith(".keras"):
        parent, _, name = location.rpartition("/")
        folder = RunFolder(parent or ("/" if location[0] == "/" else "."))
    else:
        folder, name = RunFolder(location), MODEL
        if folder.has(SETTINGS):
            folder.read_json(SETTINGS)  # Refuses a newer format.
        if not folder.has(MODEL):
            raise UsageError(_why_no_model(folder))
    return folder.reading(name)


def _why_no_model(folder: RunFolder) -> str:
    if folder.has(SETTINGS):
        return f"The run in {folder.location} has no model yet; repeat its command to resume it."
    if Path(folder.location).is_file():
        return (
            f"{folder.location} is not a .keras, .tflite or .onnx model. If it holds weights, "
            "name its network as `model` and give the file as `weights`."
        )
    return f"{folder.location} is not a run folder: it has no {MODEL}."


def _read_network(request: registry.Request, weights: Any) -> StartingPoint:
    architecture, checkpoint = assemble.read_weights(request, weights, Top())
    assert checkpoint is not None
    provenance = {"network": registry.network_name(architecture), "weights": Path(weights).name}
    if record := assemble.catalogue_record(request, weights):
        provenance |= {
            "weights": record.source.urls[0],
            "license": record.license,
            "credit": record.credit,
        }
    return StartingPoint(architecture, checkpoint, provenance)


def _load_network(request: registry.Request, weights: Any) -> tuple[keras.Model, dict[str, Any]]:
    start = _read_network(request, weights)
    architecture, checkpoint = start.architecture, start.checkpoint
    head = checkpoint.layers.get(CLASSIFIER_NAME)
    top = Top(classes=head[0].shape[-1]) if head else Top()
    inputs = assemble.checked_input(request, top, None, None)
    with assemble.dtype_policy("float32"):
        model = assemble.with_checkpoint(inputs, architecture, top, checkpoint)
    return model, start.provenance
