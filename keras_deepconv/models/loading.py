"""Turns a model argument into a Keras model with its class names."""

import dataclasses
import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras

from keras_deepconv._util.files import is_remote, local_path
from keras_deepconv._util.progress import log
from keras_deepconv.applications import assemble
from keras_deepconv.errors import UsageError
from keras_deepconv.layers import InputAdapter
from keras_deepconv.models import saved
from keras_deepconv.models.arguments import ModelChoice, Preprocessing
from keras_deepconv.models.exports import is_address, version_in
from keras_deepconv.models.forking import require_usable_tensorflow
from keras_deepconv.models.kinds import CLASSIFIER, require_kind
from keras_deepconv.models.run_folder import MODEL, SETTINGS, RunFolder
from keras_deepconv.models.runs_behind import photos_seen_by, run_at
from keras_deepconv.models.seen_photos import PROVENANCE_KEY
from keras_deepconv.networks import registry
from keras_deepconv.networks.blocks import CLASSIFIER_NAME, Top
from keras_deepconv.passes.graph import Graph
from keras_deepconv.records import CONVENTIONS, KERAS_INPUT, Architecture
from keras_deepconv.strategies import require_tensorflow_backend
from keras_deepconv.weights.formats.checkpoint import Checkpoint

INHERITED = ("network", "weights", "license", "credit", PROVENANCE_KEY)
_KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")


def load(choice: ModelChoice) -> saved.LabelledModel:
    model, provenance = load_keras(choice)
    labelled = saved.label(
        model,
        choice.name,
        choice.class_names,
        provenance,
        preprocessing=_preprocessing_of(choice),
        is_ours=is_built_by_name(choice),
    )
    return dataclasses.replace(labelled, can_change=isinstance(choice.saved, keras.Model))


def load_graph(choice: ModelChoice) -> tuple[Graph, dict[str, Any]]:
    """The model on RGB pixels, which need not be a classifier, and its provenance."""
    model, provenance = load_keras(choice)
    graph = saved.pixel_graph(model, choice.name, preprocessing=_preprocessing_of(choice))
    return graph, provenance


def task_of(choice: ModelChoice) -> str:
    """Which of the three kinds of model this is, without loading it."""
    if is_built_by_name(choice):
        return CLASSIFIER
    source = choice.weights or choice.saved
    if isinstance(source, keras.Model):
        return saved.read_info(source)[1].get("task", CLASSIFIER)
    with _saved_file(str(source)) as path:
        return (saved.peek_provenance(path) or {}).get("task", CLASSIFIER)


def load_keras(choice: ModelChoice, task: str = CLASSIFIER) -> tuple[keras.Model, dict[str, Any]]:
    """The model, and what is known of where it came from."""
    require_tensorflow_backend()
    require_usable_tensorflow()
    require_kind(choice.name, task_of(choice), task)
    if is_built_by_name(choice):
        return _load_network(choice)
    source = choice.weights or choice.saved
    if isinstance(source, keras.Model):
        model = source
    else:
        with _saved_file(str(source)) as path:
            model = saved.read_model(path)
    provenance = saved.read_info(model)[1]
    if PROVENANCE_KEY not in provenance and (run := run_folder_of(choice)):
        provenance |= photos_seen_by(run).as_provenance()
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


def is_known_network(choice: ModelChoice) -> bool:
    """Whether it is one of our networks: by name, or as a run of one saved it."""
    if choice.request is not None:
        return True
    if isinstance(choice.saved, keras.Model):
        is_whole = saved.ends_in_info(choice.saved)
        provenance = saved.read_info(choice.saved)[1] if is_whole else {}
    else:
        with _saved_file(str(choice.saved)) as path:
            provenance = saved.peek_provenance(path) or {}
    return provenance.get("network") in registry.NETWORKS


def starting_point(choice: ModelChoice) -> StartingPoint:
    """The weights of a network, or of an earlier run, for training to begin from."""
    if callable(choice.preprocessing):
        raise UsageError(
            "To train, `preprocessing` must be one of "
            f"{', '.join(map(repr, CONVENTIONS))}; a function cannot be saved with the model."
        )
    if is_built_by_name(choice):
        return _read_network(choice)
    model, provenance = load_keras(choice)
    if provenance.get("network") not in registry.NETWORKS:
        raise UsageError(
            f"This needs one of our networks, and {choice.name} does not say that it is one. If it "
            "is, name the network as `model` and give the file as `weights`."
        )
    if choice.preprocessing is not None:  # This refuses one that contradicts the model's own.
        saved.pixel_graph(model, choice.name, preprocessing=choice.preprocessing)
    adapter = next((layer for layer in model.layers if isinstance(layer, InputAdapter)), None)
    checkpoint = Checkpoint(
        choice.name,
        {layer.name: layer.get_weights() for layer in model.layers},
        KERAS_INPUT if adapter is None else adapter.normalization,
    )
    origin = {key: provenance[key] for key in INHERITED if key in provenance}
    architecture = registry.NETWORKS[provenance["network"]]
    class_names = saved.read_info(model)[0]
    return StartingPoint(architecture, checkpoint, origin, class_names, model.input_shape[1])


def run_folder_of(choice: ModelChoice) -> RunFolder | None:
    """The run that made this model, whether the folder or its `model.keras` was named."""
    source = choice.weights or choice.saved
    if isinstance(source, keras.Model) or choice.has_published_weights:
        return None
    return run_at(str(source))


def is_built_by_name(choice: ModelChoice) -> bool:
    """False for a run's model given as `weights`, which keeps its class names and input size."""
    if choice.request is None:
        return False
    if choice.has_published_weights:
        return True
    path = local_path(choice.weights, "weights")
    return not (path / SETTINGS).is_file() and saved.peek_provenance(path) is None


def _preprocessing_of(choice: ModelChoice) -> Preprocessing:
    """What the loaded model takes. A network's adapter layer applies a named convention."""
    if is_built_by_name(choice) and not callable(choice.preprocessing):
        return "caffe"
    if (stated := choice.preprocessing) is not None:
        log.info(f'{choice.name} gets "{getattr(stated, "__name__", stated)}" input, as stated.')
    return stated


def _saved_file(location: str) -> AbstractContextManager[Path]:
    if is_address(location) or version_in(location):
        raise UsageError(
            "This needs the layers of a model, and an export has none. Give the run folder or the "
            "Keras model that was exported."
        )
    if not is_remote(location):
        location = str(local_path(location, "model"))
    if location.lower().endswith(".keras") and not Path(location).is_dir():
        parent, name = os.path.split(location)
        folder = RunFolder(parent or ".")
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
            "name its network as `model` and give the file as `weights`. If it is a whole model "
            "in an older format, load it with Keras and save it as .keras."
        )
    return f"{folder.location} is not a run folder: it has no {MODEL}."


def _read_network(choice: ModelChoice) -> StartingPoint:
    request, weights = choice.request, choice.weights
    assert request is not None and weights is not None
    record = assemble.catalogue_record(request, weights)
    if record and choice.preprocessing is not None:
        raise UsageError(
            f"`preprocessing` has no effect on the published weights {weights!r}, whose input is "
            "known. Drop it."
        )
    architecture, checkpoint = assemble.read_weights(request, weights, Top())
    assert checkpoint is not None
    provenance = {"network": registry.network_name(architecture), "weights": Path(weights).name}
    if record:
        provenance |= {
            "weights": record.source.urls[0],
            "license": record.license,
            "credit": record.credit,
        }
    else:
        checkpoint = _with_stated_input(checkpoint, Path(weights), choice.preprocessing)
    return StartingPoint(architecture, checkpoint, provenance)


def _with_stated_input(checkpoint: Checkpoint, path: Path, stated: Preprocessing) -> Checkpoint:
    """Only a Keras file with our adapter layer stores its convention. Others have a usual one."""
    is_stored = path.suffix.lower() in _KERAS_SUFFIXES and checkpoint.normalization != KERAS_INPUT
    if stated is None:
        if not is_stored:
            log.info(
                f"{path.name} gets the input that is usual for its format. If it was trained on "
                "another, pass `preprocessing`."
            )
        return checkpoint
    # A function does the whole conversion, so the network gets no adapter layer.
    normalization = CONVENTIONS[stated] if isinstance(stated, str) else KERAS_INPUT
    if is_stored and normalization != checkpoint.normalization:
        raise UsageError(
            f"`preprocessing` contradicts what {path} stores about its input. Drop it."
        )
    return dataclasses.replace(checkpoint, normalization=normalization)


def _load_network(choice: ModelChoice) -> tuple[keras.Model, dict[str, Any]]:
    assert choice.request is not None
    start = _read_network(choice)
    architecture, checkpoint = start.architecture, start.checkpoint
    head = checkpoint.layers.get(CLASSIFIER_NAME)
    top = Top(classes=head[0].shape[-1]) if head else Top()
    inputs = assemble.checked_input(choice.request, top, None, None)
    with assemble.dtype_policy("float32"):
        model = assemble.with_checkpoint(inputs, architecture, top, checkpoint)
    return model, start.provenance
