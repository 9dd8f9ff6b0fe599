"""Chooses what runs each model. An exported file runs without TensorFlow being imported."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.inference.exported import open_exported
from keras_deepconv.inference.runtime import LIBRARIES, PRECISIONS, Runtime
from keras_deepconv.tasks.model_arguments import ModelChoice

EXPORTED_SUFFIXES = (".tflite", ".onnx")


def open_runtime(
    choice: ModelChoice,
    precision: str = "float32",
    class_names: Sequence[str] | None = None,
    strategy: Any = None,
    runtime: str = "auto",
) -> Runtime:
    require_choice("precision", precision, PRECISIONS)
    require_choice("runtime", runtime, LIBRARIES)
    if choice.suffix in EXPORTED_SUFFIXES:
        if (class_names, precision, runtime) != (None, "float32", "auto"):
            raise UsageError(f"{choice.name} fixes its own class names, precision and runtime.")
        return open_exported(Path(choice.saved))

    from keras_deepconv.inference.keras_runtime import KerasRuntime
    from keras_deepconv.tasks.loading import load

    with contextlib.nullcontext() if strategy is None else strategy.scope():
        model = load(choice, class_names)
    return KerasRuntime(model, precision, strategy, runtime)
