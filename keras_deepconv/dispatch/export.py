"""From a model to something that can be deployed."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv._util import files
from keras_deepconv._util.files import Location
from keras_deepconv._util.progress import log
from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.finders import open_finder
from keras_deepconv.detection.serving.export import BoxExport
from keras_deepconv.dispatch.evaluate import evaluate_boxes, evaluate_classes
from keras_deepconv.errors import ExportError, UsageError, require_choice, require_count
from keras_deepconv.export import model_card, saved_model, self_check, serving_files, versions
from keras_deepconv.export.calibration import sample_crops
from keras_deepconv.export.signatures import Signatures
from keras_deepconv.export.single_files import litert_bytes, onnx_bytes
from keras_deepconv.inference.runtimes.exported import open_exported
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models.arguments import (
    ClassNames,
    ModelArgument,
    Preprocessing,
    WeightsArgument,
    choose_models,
)
from keras_deepconv.models.kinds import CLASSIFIER
from keras_deepconv.models.loading import load, task_of
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.optimizing import fold_all, optimize
from keras_deepconv.protocols import CENTER, find_protocol

SUFFIXES = {"litert": ".tflite", "onnx": ".onnx"}
_PRECISIONS = {
    "saved_model": ("float32", "bfloat16"),
    "litert": ("float32", "int8"),
    "onnx": ("float32",),
}
MIN_AGREEMENT = 0.9


@dataclass(frozen=True)
class Export:
    """Where an export went.

    Attributes:
        name: The model's name on a server, or the file's stem.
        docker: For a SavedModel, the command that serves it.
        curl: The command that then asks it.
        agreement: For int8, the share of `agreement_photos` whose top class is float32's.
    """

    path: str
    target: str
    name: str
    docker: str | None = None
    curl: str | None = None
    agreement: float | None = None
    agreement_photos: int | None = None


def export_model(
    model: ModelArgument,
    output_dir: Location,
    weights: WeightsArgument = None,
    *,
    target: str = "saved_model",
    precision: str = "float32",
    protocol: str | None = None,
    scales: Sequence[int] | None = None,
    data: Location | None = None,
    data_dir: Location | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    label_separator: str | None = None,
    preprocessing: Preprocessing = None,
    class_names: ClassNames = None,
    name: str | None = None,
    top_k: int | None = None,
    device: str = "cpu",
    min_agreement: float = MIN_AGREEMENT,
) -> Export:
    """Exports a model, and publishes it only if it answers as the Keras model does.

    The arguments that it shares with `Classifier` mean the same.

    Args:
        output_dir: A SavedModel becomes its next numbered folder; other targets, one file in it.
        target: "saved_model" for TF Serving, "litert" or "onnx".
        precision: "float32"; also "bfloat16" for a SavedModel, and "int8" for LiteRT.
        data: Labelled photos on which to measure accuracy for the model card. For int8, any
            photos like those the model will see, half to calibrate it and half to check it.
        name: By default, the name of `output_dir` for a SavedModel, and the network's for a file.
        top_k: How many classes a SavedModel returns for each photo (5); for a detector, how many
            boxes (100).
        device: What a SavedModel is tuned for: "cpu", or "gpu", which keeps cuDNN's convolutions.
        min_agreement: An int8 file is published only if this share of its answers are float32's.
    """
    require_choice("target", target, ("saved_model", *SUFFIXES))
    require_choice("precision", precision, _PRECISIONS[target])
    require_choice("device", device, ("cpu", "gpu"))
    if top_k is not None:
        require_count("top_k", top_k)
    base = files.local_path(output_dir, "output_dir")
    choices = choose_models(model, weights, preprocessing=preprocessing, class_names=class_names)
    options = DataOptions(data_dir, file_column, label_column, label_separator)
    if (task := task_of(choices[0])) != CLASSIFIER:
        if target != "saved_model":
            raise UsageError(f"A {task} exports only as a SavedModel; drop `target`.")
        finder = open_finder(choices, protocol, scales, "float32")
        served = BoxExport(finder, top_k, device, precision)
        score = None if data is None else evaluate_boxes(finder, choices, data, data_dir).headline()
        card = model_card.describe(finder.models, finder.protocol, score) | {"precision": precision}
        return _publish(base, name, card, served)
    chosen = find_protocol(protocol or "center", scales)
    if target != "saved_model" and (len(choices) > 1 or chosen is not CENTER):
        raise UsageError(
            f"A {target} file holds one model that takes crops. Give ensembles and protocols to "
            "`predict` when you run it, or export a SavedModel."
        )
    if precision == "int8" and data is None:
        raise UsageError("int8 needs `data`: photos like those that the model will see.")
    models = [load(choice) for choice in choices]
    scorer = Scorer([KerasRuntime(one, library="plain") for one in models], chosen)
    accuracy = None
    if data is not None and precision != "int8":
        accuracy = evaluate_classes(scorer, choices, data, data_dir).headline()
    card = model_card.describe(models, scorer.protocol.name, accuracy) | {"precision": precision}
    if target != "saved_model" and scorer.protocol is not CENTER:
        raise UsageError(f"A {target} file takes crops, and an SVM on dense descriptors does not.")
    # Winograd's convolution is for TensorFlow on processors; the other targets choose their own.
    rewrite = (
        partial(optimize, device=device, precision=precision)
        if target == "saved_model"
        else fold_all
    )
    models = [dataclasses.replace(one, graph=rewrite(one.graph)) for one in models]
    if target == "saved_model":
        return _publish(base, name, card, _ClassExport(models, scorer, top_k or 5, precision))
    (only,) = models
    network = only.provenance.get("network", "model")
    stem = serving_files.serving_name(name or network + "-int8" * (precision == "int8"))
    crops = [] if precision != "int8" else sample_crops(str(data), options, only.side, only.scale)
    path = base / (stem + SUFFIXES[target])
    return _export_file(path, target, only, scorer, card, crops, min_agreement)


class _ClassExport:
    """The endpoints of classifiers, requests for them, and the check of their answers."""

    def __init__(
        self, models: Sequence[LabelledModel], scorer: Scorer, top_k: int, precision: str
    ) -> None:
        self._scorer, self._precision, first = scorer, precision, models[0]
        self.endpoints = Signatures(models, scorer.protocol, top_k).endpoints()
        self.variables = [variable for model in models for variable in model.graph.variables]
        self.requests = self_check.sample_requests(
            scorer.protocol.for_scale(first.scale).short_sides(first.side)[0]
        )

    def check(self, folder: Path) -> None:
        self_check.require_same_answers(folder, self._scorer, self.requests, self._precision)


def _publish(
    base: Path, name: str | None, card: dict[str, Any], served: _ClassExport | BoxExport
) -> Export:
    log.info("Exporting, and checking the result.")
    name = serving_files.serving_name(
        name or serving_files.configured_name(base) or base.resolve().name
    )

    def fill(draft: Path) -> None:
        saved_model.write(draft, served.endpoints, served.variables)
        served.check(draft)
        serving_files.write_warmup(draft, name, served.requests)
        model_card.write(draft / "assets.extra", name, card)

    path = versions.publish(base, fill)
    serving_files.write_configs(base, name)
    curl = serving_files.curl_command(name, "proposals" in served.requests["serving_default"])
    return Export(str(path), "saved_model", name, serving_files.docker_command(base, name), curl)


def _export_file(
    path: Path,
    target: str,
    model: LabelledModel,
    scorer: Scorer,
    card: dict[str, Any],
    crops: list[np.ndarray],
    min_agreement: float,
) -> Export:
    log.info("Exporting, and checking the result.")
    result = Export(str(path), target, path.stem)
    checked = crops[1::2] or [self_check.sample_photo(model.side)[:, : model.side]]
    with files.replacing(path) as draft:
        draft.write_bytes(
            onnx_bytes(model.graph, card)
            if target == "onnx"
            else litert_bytes(model.graph, card, crops[::2])
        )
        found, expected = (
            np.concatenate([runtime.run_crops(crop[None]) for crop in checked])
            for runtime in (open_exported(draft), scorer.runtimes[0])
        )
        if not crops:
            self_check.require_close(f"The {target} file", found, expected)
            return result
        agreement = float(np.mean(found.argmax(1) == expected.argmax(1)))
        if agreement < min_agreement:
            raise ExportError(
                f"int8 agrees with float32 on {agreement:.1%} of {len(checked)} photos, below "
                f"`min_agreement` ({min_agreement:.0%}); nothing was published."
            )
    return dataclasses.replace(result, agreement=agreement, agreement_photos=len(checked))
