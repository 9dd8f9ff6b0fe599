"""What an export is asked to do, and what it reports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_deepconv.data.options import NO_OPTIONS, Data, DataOptions
from keras_deepconv.models.saved import LabelledModel


@dataclass(frozen=True)
class Export:
    """Where an export went.

    Attributes:
        path: The numbered folder of a SavedModel, or the LiteRT or ONNX file.
        target: "saved_model", "litert" or "onnx".
        name: The model's name on a server, or the file's name without its suffix.
        docker: For a SavedModel, the command that serves it.
        curl: For a SavedModel, the command that then sends it a photo.
        agreement: For int8, the share of photos whose top class is that of the Keras model.
        agreement_photos: For int8, the number of photos on which `agreement` was measured.

    Example:
        >>> print(keras_deepconv.export_model("runs/flowers", "saved_models/flowers").docker)
    """

    path: str
    target: str
    name: str
    docker: str | None = None
    curl: str | None = None
    agreement: float | None = None
    agreement_photos: int | None = None


@dataclass(frozen=True)
class Settings:
    """The checked arguments of `export_model`. None stands for one that was not given."""

    output_dir: Path
    target: str
    precision: str = "float32"
    protocol: str | None = None
    scales: Sequence[int] | None = None
    data: Data | None = None
    data_options: DataOptions = NO_OPTIONS
    name: str | None = None
    top_k: int | None = None
    device: str | None = None
    min_agreement: float | None = None


@dataclass(frozen=True)
class Target:
    """One format that classifiers can be exported to.

    Attributes:
        write: Converts the models, checks the result against them, and publishes it.
        precisions: The values of `precision` that it supports.
        is_single_file: Whether it holds one model that takes crops, with no protocol around it.
    """

    write: Callable[[Sequence[LabelledModel], Settings], Export]
    precisions: tuple[str, ...] = ("float32",)
    is_single_file: bool = True


Card = dict[str, Any]
