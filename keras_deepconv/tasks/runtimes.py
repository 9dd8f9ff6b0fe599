"""Chooses what runs each model. An exported file runs without TensorFlow being imported."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.inference.runtime import Runtime
from keras_deepconv.tasks.model_arguments import ModelChoice

EXPORTED_SUFFIXES = (".tflite", ".onnx")


def open_runtime(
    choice: ModelChoice,
    precision: str = "float32",
    class_names: Sequence[str] | None = None,
    strategy: Any = None,
) -> Runtime:
    require_choice("precision", precision, ("float32",))
    if choice.suffix in EXPORTED_SUFFIXES:
        if class_names is not None or precision != "float32":
            raise UsageError(f"{choice.name} fixes its own class names and precision.")
        from keras_deepconv.inference.exported import open_exported

        return open_exported(Path(choice.saved))

    from keras_deepconv.inference.tensorflow_runtime import TensorFlowRuntime
    from keras_deepconv.tasks.loading import load

    if strategy is None:
        return TensorFlowRuntime(load(choice, class_names))
    with strategy.scope():
        model = load(choice, class_names)
    return TensorFlowRuntime(model, strategy)
