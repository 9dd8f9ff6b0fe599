"""Checks the arguments of an export, and hands it to the writer for its target and kind."""

import dataclasses
import numbers
from collections.abc import Sequence

from keras_deepconv._util import files
from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location
from keras_deepconv.data.options import Data, DataOptions
from keras_deepconv.detection.serving.export import export_finder
from keras_deepconv.errors import UsageError, require_choice, require_count
from keras_deepconv.export.job import Export, Settings
from keras_deepconv.export.self_check import full_float32
from keras_deepconv.export.targets import SAVED_MODEL, TARGETS
from keras_deepconv.inference.runtimes.opening import EXPORTED_SUFFIXES
from keras_deepconv.models.arguments import (
    ClassNames,
    ModelArgument,
    ModelChoice,
    Preprocessing,
    WeightsArgument,
    choose_models,
)
from keras_deepconv.models.kinds import CLASSIFIER
from keras_deepconv.models.loading import load, task_of


@checks_types
def export_model(
    model: ModelArgument,
    output_dir: Location,
    weights: WeightsArgument = None,
    *,
    target: str = "saved_model",
    precision: str = "float32",
    protocol: str | None = None,
    scales: Sequence[int] | None = None,
    preprocessing: Preprocessing = None,
    class_names: ClassNames = None,
    name: str | None = None,
    top_k: int | None = None,
    device: str | None = None,
    data: Data | None = None,
    data_dir: Location | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    label_separator: str | None = None,
    min_agreement: float | None = None,
) -> Export:
    """Exports a model for TF Serving, LiteRT or ONNX.

    The export is published only if it answers as the original Keras model does.

    Args:
        model: A network name such as "googlenet", a run folder, a `.keras` file or a Keras model.
            A list of these exports an ensemble, as a SavedModel.
        output_dir: A SavedModel becomes the next numbered folder in it. The other targets write
            one file in it, and never replace the file of another model.
        weights: For a network name, a catalogue name or a weights file; by default "imagenet".
            For an ensemble, one for each network.
        target: "saved_model" for TF Serving, "litert" or "onnx".
        precision: "float32". A SavedModel can also be "bfloat16", and a LiteRT file "int8".
        protocol: The views of a photo that a SavedModel averages: "center" (the default),
            "whole", "crops10", "crops144", "crops150", "dense", "dense_multiscale" or
            "dense_and_crops".
            A localiser takes "whole" or "center", by default the one that it was trained on.
        scales: The short sides, in pixels, to use in place of the protocol's own.
        preprocessing: What your own Keras model expects: "rgb" (0-255), "unit" (0-1), Keras's
            "caffe", "tf" or "torch", or a function of RGB pixels. It becomes part of the export.
        class_names: The names of the model's classes in order, or a text file with one on each
            line. By default, the names that are stored in the model.
        name: The model's name on the server, by default that of `output_dir`. For a file, its
            name without the suffix, by default that of the network.
        top_k: How many classes a SavedModel returns for each photo. The default is 5, or all of
            them for a multi-label model. For a detector it is the number of boxes, by default 100.
        device: What a SavedModel is tuned for: "cpu" (the default), or "gpu".
        data: Labelled photos on which to measure the accuracy for the model card. For int8, any
            photos like those that the model will see: half calibrate it and half check it.
        data_dir: Where TFDS keeps its data sets, if `data` is `tfds:NAME`.
        file_column: If `data` is a table, the heading of the column that names the photos.
        label_column: If `data` is a table, the heading of the column that holds the labels.
        label_separator: What stands between several labels in one cell of the table, such as ";".
        min_agreement: An int8 file is published only if it gives the Keras model's answer on this
            share of the photos. The default is 0.9.

    Returns:
        The path of the export. For a SavedModel, also the commands that serve it and query it.

    Raises:
        UsageError: If an argument is wrong or has no effect on this target, or if the export would
            take the place of another model.
        ExportError: If the model cannot be converted, or the export answers differently from it.

    Example:
        >>> export = keras_deepconv.export_model("runs/flowers", "saved_models/flowers")
        >>> print(export.docker)
        >>> keras_deepconv.export_model("runs/flowers", "out", target="onnx").path
        'out/googlenet.onnx'
    """
    settings = Settings(
        output_dir=files.local_path(output_dir, "output_dir"),
        target=target,
        precision=precision,
        protocol=protocol,
        scales=scales,
        data=data,
        data_options=DataOptions(data_dir, file_column, label_column, label_separator),
        name=name,
        top_k=top_k,
        device=device,
        min_agreement=min_agreement,
    )
    _check_values(settings)
    _refuse_settings_without_effect(settings)
    choices = choose_models(model, weights, preprocessing=preprocessing, class_names=class_names)
    _check_models(choices, target)
    task = task_of(choices[0])
    if task != CLASSIFIER and target != SAVED_MODEL:
        raise UsageError(f"A {task} exports only as a SavedModel; drop `target`.")
    with full_float32():
        if task != CLASSIFIER:
            return export_finder(choices, settings)
        return TARGETS[target].write([load(choice) for choice in choices], settings)


def _check_values(settings: Settings) -> None:
    require_choice("target", settings.target, TARGETS)
    require_choice("precision", settings.precision, TARGETS[settings.target].precisions)
    if settings.device is not None:
        require_choice("device", settings.device, ("cpu", "gpu"))
    if settings.top_k is not None:
        require_count("top_k", settings.top_k)
    if settings.name is not None and not (isinstance(settings.name, str) and settings.name):
        raise UsageError(f"`name` must be some text; received {settings.name!r}.")
    share = settings.min_agreement
    if share is not None and not (isinstance(share, numbers.Real) and 0 <= share <= 1):
        raise UsageError(f"`min_agreement` must be from 0 to 1; received {share!r}.")
    if settings.precision == "int8" and settings.data is None:
        raise UsageError("int8 needs `data`: photos like those that the model will see.")
    if settings.output_dir.exists() and not settings.output_dir.is_dir():
        raise UsageError(f"`output_dir` {settings.output_dir} is a file; give a folder.")


def _refuse_settings_without_effect(settings: Settings) -> None:
    def refuse(reason: str, **given: object) -> None:
        for argument, value in given.items():
            if value is not None:
                raise UsageError(f"`{argument}` has no effect {reason}.")

    if TARGETS[settings.target].is_single_file:
        on_file = f"on a file for {settings.target}"
        refuse(f"{on_file}, which returns every class", top_k=settings.top_k)
        refuse(f"{on_file}, whose runtime chooses its own kernels", device=settings.device)
        refuse(
            f"{on_file}, which takes crops. Give it to `predict`, or export a SavedModel",
            protocol=None if settings.protocol == "center" else settings.protocol,
            scales=settings.scales,
        )
    if settings.precision != "int8":
        refuse("unless `precision` is int8", min_agreement=settings.min_agreement)
    if settings.data is None:
        refuse("without `data`", **dataclasses.asdict(settings.data_options))


def _check_models(choices: Sequence[ModelChoice], target: str) -> None:
    for choice in choices:
        if choice.suffix in EXPORTED_SUFFIXES:
            raise UsageError(
                f"{choice.name} is an export already; give the run folder or the Keras model."
            )
    if TARGETS[target].is_single_file and len(choices) > 1:
        raise UsageError(
            f"A file for {target} holds one model. Export each model and give the files to "
            "`predict` together, or export the ensemble as a SavedModel."
        )
