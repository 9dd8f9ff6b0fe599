"""Keras's `.keras`, `.weights.h5` and older `.h5` files, read by layer name."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from keras_deepconv.errors import WeightsError
from keras_deepconv.layers.inputs import ADAPTER_NAME, InputAdapter
from keras_deepconv.records import KERAS_INPUT, Normalization
from keras_deepconv.weights.formats.checkpoint import Checkpoint

_Layers = Iterator[tuple[str, list[np.ndarray]]]


def read_archive(path: Path) -> Checkpoint:
    with zipfile.ZipFile(path) as archive:
        return _read(path, io.BytesIO(archive.read("model.weights.h5")))


def read_hdf5(path: Path) -> Checkpoint:
    return _read(path, path)


def _read(path: Path, source: Path | io.BytesIO) -> Checkpoint:
    with h5py.File(source, "r") as file:
        legacy = file.get("model_weights", file)
        found = _legacy_layers(legacy) if "layer_names" in legacy.attrs else _layers(path, file)
        layers: dict[str, list[np.ndarray]] = {}
        for name, arrays in found:
            if layers.get(name):
                raise WeightsError(f"{path} has two layers named {name!r}.")
            layers[name] = arrays
        adapter = layers.pop(ADAPTER_NAME, None)
        if adapter is None:
            return Checkpoint(str(path), layers, KERAS_INPUT)
        return Checkpoint(str(path), layers, _convention(path, adapter, file))


def _convention(path: Path, adapter: list[np.ndarray], file: h5py.File) -> Normalization:
    if adapter:
        return InputAdapter.read_saved(adapter[0])
    # In the older format the adapter has no stored values. A file with a whole model has them in
    # its config.
    config = json.loads(file.attrs.get("model_config", "{}")).get("config", {})
    for layer in config.get("layers", ()):
        if layer["config"]["name"] == ADAPTER_NAME:
            return InputAdapter.from_config(layer["config"]).normalization
    raise WeightsError(
        f"{path} does not record its input convention; save the model as .keras or .weights.h5."
    )


def _layers(path: Path, model: h5py.Group) -> _Layers:
    for layer in model.get("layers", {}).values():
        if "layers" in layer:
            yield from _layers(path, layer)
        elif "vars" in layer:
            variables = layer["vars"]
            if "name" not in variables.attrs:
                raise WeightsError(
                    f"{path} does not name its layers; load it with `model.load_weights` "
                    "and save it again with this version of Keras."
                )
            arrays = [_array(variables[key]) for key in sorted(variables, key=int)]
            yield _text(variables.attrs["name"]), arrays


def _legacy_layers(model: h5py.Group) -> _Layers:
    for name in map(_text, model.attrs["layer_names"]):
        layer = model[name]
        yield name, [_array(layer[_text(key)]) for key in layer.attrs.get("weight_names", ())]


def _array(dataset: h5py.Dataset) -> np.ndarray:
    # An HDF5 data set can refer to any other file on this machine, which we must not read.
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"{dataset.name} is stored outside the file")
    return dataset[()]


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
