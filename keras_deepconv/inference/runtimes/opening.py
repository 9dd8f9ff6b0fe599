"""Chooses what runs each model. An exported file runs without TensorFlow being imported."""

import contextlib
from typing import Any

from keras_deepconv._util.files import local_path
from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.inference.runtimes.exported import open_exported
from keras_deepconv.inference.runtimes.runtime import LIBRARIES, PRECISIONS, Runtime
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.class_names import renamed

EXPORTED_SUFFIXES = (".tflite", ".onnx")


def open_runtime(
    choice: ModelChoice,
    precision: str = "float32",
    strategy: Any = None,
    runtime: str = "auto",
) -> Runtime:
    require_choice("precision", precision, PRECISIONS)
    require_choice("runtime", runtime, LIBRARIES)
    if choice.suffix in EXPORTED_SUFFIXES:
        return _open_file(choice, precision, runtime)

    from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
    from keras_deepconv.models.loading import load

    with contextlib.nullcontext() if strategy is None else strategy.scope():
        model = load(choice)
    return KerasRuntime(model, precision, strategy, runtime)


def _open_file(choice: ModelChoice, precision: str, runtime: str) -> Runtime:
    is_given = {
        "preprocessing": choice.preprocessing is not None,
        "precision": precision != "float32",
        "runtime": runtime != "auto",
    }
    for argument, given in is_given.items():
        if given:
            raise UsageError(f"`{argument}` has no effect on the exported {choice.name}; drop it.")
    opened = open_exported(local_path(choice.saved, "model"))
    opened.classes, opened.provenance = renamed(
        opened.classes, opened.provenance, choice.class_names, choice.name
    )
    return opened
