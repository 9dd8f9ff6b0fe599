"""The VGG paper's transfer protocol (appendix B): a linear SVM on frozen descriptors."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import Data
from keras_deepconv.data.source import TRAIN, VALIDATION
from keras_deepconv.errors import DataError, ImageError, UsageError
from keras_deepconv.features.extractor import FeatureExtractor
from keras_deepconv.models.arguments import ModelArgument, Preprocessing, WeightsArgument
from keras_deepconv.models.seen_photos import SeenPhotos
from keras_deepconv.passes.copying import standalone_model
from keras_deepconv.training.classifiers import finish_classifier
from keras_deepconv.training.history import History
from keras_deepconv.training.plan import make_plan
from keras_deepconv.training.runs import (
    START_DIGEST,
    Run,
    RunResult,
    claimed,
    finished_result,
    open_run,
)
from keras_deepconv.training.settings import default, passed_only
from keras_deepconv.training.svm import Examples, fit_svm

_MOST_NUMBERS = 2**29  # 2 GB of features: 131,000 photos of VGG's.


@checks_types
def train_svm(
    model: ModelArgument,
    data: Data,
    output_dir: Location,
    weights: WeightsArgument = None,
    *,
    scales: Sequence[int] | None = (256, 384, 512),
    combine: str = "average",
    layers: Sequence[str] = (),
    before_activation: bool = False,
    precision: str = "float32",
    validation_fraction: float = default(0.15),
    test_fraction: float = default(0.15),
    preprocessing: Preprocessing = None,
    data_dir: Location | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    label_separator: str | None = None,
) -> RunResult:
    """Trains a linear SVM on a frozen network's descriptors, and writes an ordinary run folder.

    Args:
        model: A network's name, a run folder, a `.keras` file or a Keras model. The descriptors of
            a list of them are joined end to end.
        data: Labelled photos: a folder, a table, `tfds:NAME`, `(images, labels)` arrays, a
            DataFrame or `(path, label)` pairs. A photo may have several labels.
        output_dir: The run folder: a local path, or `gs://...`.
        weights: For a network: "imagenet" (the default), "torchvision" or a file. For several
            networks, a list in the same order.
        scales: The short sides at which the network runs over the whole photo and its mirror.
            None, or an empty list, means the centre crop.
        combine: "average" or "stack" the descriptors of those scales.
        layers: The layers whose outputs are joined. By default, the input of the last layer.
        before_activation: Take each layer's values before its ReLU.
        precision: "float32" or "bfloat16", for computing the descriptors.
        validation_fraction: The share of the photos that chooses C and calibrates the scores.
        test_fraction: The share of the photos that measures the result.
        preprocessing: What a Keras model of your own takes: "rgb", "unit", "caffe", "tf" or
            "torch".
        data_dir: Where TFDS keeps its data sets.
        file_column: The heading of the table column that names the photos.
        label_column: The heading of the table column that holds the labels.
        label_separator: What stands between several labels in one cell of a table.

    Returns:
        The run folder, the validation score of each C, and the scores on the test split.

    Raises:
        UsageError: If a setting is wrong, the features would pass 2 GB, or `output_dir` holds
            another run.
        DataError: If the data cannot be read, or leaves no validation photos.

    Example:
        >>> result = keras_deepconv.train_svm("vgg16", "photos", "runs/svm")
        >>> result.test["mean_class_recall"]
    """
    settings = passed_only(
        strategy="one_device",
        validation_fraction=validation_fraction,
        test_fraction=test_fraction,
        data_dir=data_dir,
        file_column=file_column,
        label_column=label_column,
        label_separator=label_separator,
    )
    plan = make_plan("svm", output_dir, {}, settings)
    source = open_source(data, plan.data_options)
    extractor = FeatureExtractor(
        model,
        weights,
        layers=layers,
        before_activation=before_activation,
        scales=scales or None,
        combine=combine,
        normalize=True,
        precision=precision,
        preprocessing=preprocessing,
    )
    described = {
        **dataclasses.asdict(extractor.settings),
        "descriptor_precision": precision,
        "models": [[choice.name, str(choice.weights)] for choice in extractor.choices],
        START_DIGEST: extractor.digest(),
    }
    run = open_run(plan, source, described)
    if finished := finished_result(run):
        return finished
    (width,) = extractor.shapes["features"]
    if len(run.examples) * width > _MOST_NUMBERS:
        raise UsageError(
            f"An SVM on {width} features takes up to {_MOST_NUMBERS // width} photos; "
            f"{source.location} has {len(run.examples)}. Use `finetune`."
        )
    if not run.photos(VALIDATION).examples:
        raise DataError(f"{source.location} leaves no validation photos to choose and calibrate C.")

    with claimed(run):
        training, validation = (_describe(extractor, run, split) for split in (TRAIN, VALIDATION))
        svm = fit_svm(training, validation, source.is_multi_label)
        head = keras.layers.Dense(len(run.class_names), name="svm")
        head.build((None, width))
        head.set_weights([svm.kernel, svm.bias])
        network = standalone_model(extractor.graph.then(head), "svm")
        provenance = _joined_provenance(extractor.provenances)
        provenance |= {"recipe": "svm", "C": svm.strength, "scale": extractor.scale}
        rows = [{"C": c, "validation_score": score} for c, score in svm.validation_scores.items()]
        return finish_classifier(run, network, History(epochs=rows), provenance)


def _describe(extractor: FeatureExtractor, run: Run, split: str) -> Examples:
    photos = run.photos(split)
    features = np.zeros((len(photos.examples), *extractor.shapes["features"]), np.float32)
    targets = np.zeros((len(features), len(photos.indices)), np.int8)
    items = (
        (example, encoded, example.name) for example, encoded in run.source.read(photos.examples)
    )
    results = progress_bar(extractor.stream(items), f"Descriptors ({split})", len(features))
    count = 0
    for example, result in results:
        if isinstance(result, ImageError):
            run.lost.add(example, result)
        else:
            features[count], targets[count] = result["features"], photos.targets_of(example)
            count += 1
    return Examples(features[:count], targets[:count])


def _joined_provenance(provenances: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Credits every network, and remembers the photos that any of them has seen."""
    joined = {
        key: " + ".join(dict.fromkeys(str(one.get(key, "not known")) for one in provenances))
        for key in ("network", "weights", "license", "credit")
    }
    seen = SeenPhotos()
    for provenance in provenances:
        seen |= SeenPhotos.stored_in(provenance)
    return joined | seen.as_provenance()
