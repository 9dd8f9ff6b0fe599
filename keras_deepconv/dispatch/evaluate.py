"""`evaluate`: checks its arguments, and chooses the evaluation that suits the kind of model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location, local_path
from keras_deepconv.data.options import Data, DataOptions
from keras_deepconv.errors import UsageError
from keras_deepconv.evaluation.classes import evaluate_classifier
from keras_deepconv.evaluation.reports import Report
from keras_deepconv.inference.runtimes.opening import EXPORTED_SUFFIXES, open_runtime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.inference.served.opening import open_served, refuse_fixed_settings
from keras_deepconv.inference.served.scorer import ServedScorer
from keras_deepconv.models.arguments import (
    ClassNames,
    ModelArgument,
    ModelChoice,
    Preprocessing,
    WeightsArgument,
    choose_models,
)
from keras_deepconv.models.kinds import CLASSIFIER
from keras_deepconv.protocols import find_protocol
from keras_deepconv.weights import catalog

if TYPE_CHECKING:
    import tensorflow as tf


@checks_types
def evaluate(
    model: ModelArgument,
    data: Data,
    weights: WeightsArgument = None,
    *,
    protocol: str | None = None,
    scales: Sequence[int] | None = None,
    precision: str = "float32",
    batch_size: int | None = None,
    split: str | None = None,
    output_dir: Location | None = None,
    preprocessing: Preprocessing = None,
    class_names: ClassNames = None,
    data_dir: Location | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    label_separator: str | None = None,
    strategy: "str | tf.distribute.Strategy" = "auto",
    runtime: str = "auto",
    proposals: Location | None = None,
    timeout: float | None = None,
) -> Report:
    """Scores a model on labelled photos, leaving out any photo that trained it or chose it.

    Args:
        model: A network name such as "googlenet", a run folder, a `.keras`, `.tflite` or `.onnx`
            file, or a Keras model. A list of them is scored as one ensemble.
            It may also be an export folder, or its address on TF Serving's REST port.
        data: A folder or a table of labelled photos, `tfds:NAME`, `(images, labels)` arrays, a
            DataFrame or `(path, label)` pairs. For a localiser or a detector, photos with boxes.
        weights: For a network name, "imagenet" (the default), "torchvision" or a file. For an
            ensemble, a list in the same order.
        protocol: The views of each photo to average: "center" (the default), "whole", "crops10",
            "crops144", "crops150", "dense", "dense_multiscale" or "dense_and_crops". A localiser
            takes "whole", "center" or a dense protocol, by default the one that it was trained on.
        scales: The short sides to use in place of the protocol's own.
        precision: "float32" or "bfloat16".
        batch_size: The number of crops that a classifier runs at once. By default, what suits
            the device.
        split: "train", "validation", "test" or "all". By default the data's own test split, or
            else its validation split, or else all of it.
        output_dir: A folder for the report as JSON, the predictions as CSV, and pictures. Only
            the report of the same models, data and settings is ever replaced.
        preprocessing: What your own Keras model expects: "rgb" (0-255), "unit" (0-1), "caffe",
            "tf", "torch", or a function of RGB pixels.
        class_names: A name for each of the model's outputs, or a text file with one on each line.
        data_dir: Where TFDS keeps its data sets.
        file_column: The heading of the table column that names the photos.
        label_column: The heading of the table column that holds the labels.
        label_separator: What stands between several labels in one cell, or "none".
        strategy: How to spread a Keras classifier's crops over devices: "auto", "one_device",
            "mirrored", "multi_worker", "parameter_server", "tpu" or a `tf.distribute.Strategy`.
        runtime: "auto", "tensorflow" or "openvino". "auto" takes OpenVINO on a CPU, if it is
            installed.
        proposals: For a detector, a CSV of `file,xmin,ymin,xmax,ymax` with more regions to look at.
        timeout: For a server's address, the seconds to wait for each answer. The default is 60.

    Returns:
        An `Evaluation`, or a `MultiLabelEvaluation` if the model or the data is multi-label. For
        box models, a `LocalizationEvaluation` or a `DetectionEvaluation`.

    Raises:
        DataError: If the data has a class that a classifier lacks, or no photo is left to score.
        UsageError: If a setting would have no effect, or the report would replace another file.

    Example:
        >>> report = keras_deepconv.evaluate("runs/flowers", "new_photos", output_dir="report")
        >>> print(report.top1, report.top1_interval)
    """
    choices = choose_models(model, weights, preprocessing=preprocessing, class_names=class_names)
    options = DataOptions(data_dir, file_column, label_column, label_separator)
    if output_dir is not None:
        output_dir = local_path(output_dir, "output_dir")
    if served := open_served(choices, timeout):
        fixed = {
            "protocol": protocol is not None,
            "scales": scales is not None,
            "precision": precision != "float32",
            "runtime": runtime != "auto",
            "strategy": strategy != "auto",
        }
        refuse_fixed_settings(served, fixed)
        if served.task == CLASSIFIER:
            _refuse({"proposals": proposals is not None}, "on a classifier, only on a detector")
            return evaluate_classifier(
                ServedScorer(served, batch_size),
                data,
                options,
                split=split,
                output_dir=output_dir,
                names_are_stated=class_names is not None,
            )
    keras_choices = [choice for choice in choices if choice.suffix not in EXPORTED_SUFFIXES]

    if served or (keras_choices and _task_of(keras_choices[0]) != CLASSIFIER):
        from keras_deepconv.detection.evaluation import evaluate_finder
        from keras_deepconv.detection.finders import open_finder, view_settings
        from keras_deepconv.detection.inference.served import served_finder

        unused = {
            "batch_size": batch_size is not None,
            "runtime": runtime != "auto",
            "strategy": strategy != "auto",
        }
        _refuse(unused, "on a localizer or a detector")
        _, is_chief = _open_devices(strategy)
        return evaluate_finder(
            served_finder(served, proposals)
            if served
            else open_finder(choices, protocol, scales, precision, proposals),
            data,
            options,
            split=split,
            output_dir=output_dir if is_chief else None,
            settings=view_settings(scales, precision),
        )

    _refuse({"proposals": proposals is not None}, "on a classifier, only on a detector")
    views = find_protocol(protocol or "center", scales)
    if not views.crops:
        _refuse({"strategy": strategy != "auto"}, f"with {views.name!r}, which runs on one device")
    if keras_choices:
        devices, is_chief = _open_devices(strategy)
    else:
        _refuse({"strategy": strategy != "auto"}, "on an exported file")
        devices, is_chief = None, True
    runtimes = [
        open_runtime(choice, precision, strategy=devices, runtime=runtime) for choice in choices
    ]
    return evaluate_classifier(
        Scorer(runtimes, views, batch_size),
        data,
        options,
        split=split,
        output_dir=output_dir if is_chief else None,
        precision=precision,
        names_are_stated=class_names is not None,
        published=_published_scores(choices),
    )


def _refuse(is_given: dict[str, bool], where: str) -> None:
    for name, given in is_given.items():
        if given:
            raise UsageError(f"`{name}` has no effect {where}; drop it.")


def _task_of(choice: ModelChoice) -> str:
    # Imported here, because exported files are scored without TensorFlow.
    from keras_deepconv.models.loading import task_of

    return task_of(choice)


def _open_devices(strategy: Any) -> tuple[Any, bool]:
    """The strategy to spread batches over, if any, and whether this process writes the report."""
    from keras_deepconv import strategies

    opened = strategies.open_strategy(strategy)
    spreads_batches = opened.num_replicas_in_sync > 1 or strategies.is_tpu(opened)
    return (opened if spreads_batches else None), strategies.is_chief(opened)


def _published_scores(choices: Sequence[ModelChoice]) -> list[dict[str, Any]]:
    return [
        {
            "model": choice.name,
            "protocol": score.protocol,
            "reported_by": score.reported_by,
            "top1": score.top1 / 100,
            "top5": score.top5 / 100,
        }
        for choice in choices
        if choice.request and choice.has_published_weights
        for score in catalog.find_weights(choice.request, str(choice.weights)).scores
    ]
