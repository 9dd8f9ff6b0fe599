"""Chooses what runs each model. An exported file runs without TensorFlow being imported."""

import contextlib
from pathlib import Path
from typing import Any

from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.inference.runtimes.exported import open_exported
from keras_deepconv.inference.runtimes.runtime import LIBRARIES, PRECISIONS, Runtime
from keras_deepconv.models.arguments import ModelChoice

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
        if (choice.class_names, precision, runtime) != (None, "float32", "auto"):
            raise UsageError(f"{choice.name} fixes its own class names, precision and runtime.")
        return open_exported(Path(choice.saved))

    from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
    from keras_deepconv.models.loading import load

    with contextlib.nullcontext() if strategy is None else strategy.scope():
        model = load(choice)
    return KerasRuntime(model, precision, strategy, runtime)
