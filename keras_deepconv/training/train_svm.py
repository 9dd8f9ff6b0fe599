"""The VGG paper's transfer protocol (appendix B): a linear SVM on frozen descriptors."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_deepconv import strategies
from keras_deepconv._util.files import Location
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.source import TRAIN, VALIDATION
from keras_deepconv.errors import DataError, ImageError, UsageError
from keras_deepconv.features.extractor import FeatureExtractor
from keras_deepconv.models.arguments import ModelArgument, WeightsArgument
from keras_deepconv.passes.copying import standalone_model
from keras_deepconv.training.fitting import finish_classifier
from keras_deepconv.training.history import History
from keras_deepconv.training.options import RunOptions
from keras_deepconv.training.runs import Run, RunResult
from keras_deepconv.training.svm import Examples, fit_svm

PAPER_SCALES = (256, 384, 512)
_MOST_NUMBERS = 2**29  # 2 GB of features: 131,000 photos of VGG's.


def train_svm(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: WeightsArgument = None,
    *,
    scales: Sequence[int] | None = PAPER_SCALES,
    combine: str = "average",
    layers: Sequence[str] = (),
    before_activation: bool = False,
    precision: str = "float32",
    data_dir: Location | None = None,
    validation_fraction: float = RunOptions.validation_fraction,
    test_fraction: float = RunOptions.test_fraction,
) -> RunResult:
    """Trains a linear SVM on a frozen network's descriptors, and writes an ordinary run folder.

    `combine`, `layers` and `before_activation` are as in `FeatureSettings`.

    Args:
        model: One network or several, as in `Classifier`.
        data: As in `finetune`; or a Pascal VOC folder, whose photos may have several classes.
        scales: The descriptor's short sides. None, or none given, means the centre crop.
        precision: Of the descriptors that it is trained on.
    """
    options = RunOptions(validation_fraction=validation_fraction, test_fraction=test_fraction)
    source = open_source(data, DataOptions(data_dir), multi_label=True)
    settings: dict[str, Any] = {"scales": scales or None, "combine": combine, "layers": layers}
    extractor = FeatureExtractor(
        model,
        weights,
        before_activation=before_activation,
        normalize=True,
        precision=precision,
        **settings,
    )
    described = {
        "command": "svm",
        "precision": precision,
        "models": [[c.name, str(c.weights)] for c in extractor.choices],
    }
    run = Run(output_dir, source, described | dataclasses.asdict(extractor.settings), options)
    if finished := run.finished_result():
        return finished
    (width,) = extractor.shapes["features"]
    if len(run.examples) * width > _MOST_NUMBERS:
        raise UsageError(
            f"An SVM on {width} features takes up to {_MOST_NUMBERS // width} photos; "
            f"{source.location} has {len(run.examples)}. Use `finetune`."
        )
    if not run.photos(VALIDATION).examples:
        raise DataError(f"{source.location} leaves no validation photos to choose and calibrate C.")
    run.begin(strategies.open_strategy("one_device"))

    training, validation = (_describe(extractor, run, split) for split in (TRAIN, VALIDATION))
    svm = fit_svm(training, validation, source.is_multi_label)
    head = keras.layers.Dense(len(run.class_names), name="svm")
    head.build((None, width))
    head.set_weights([svm.kernel, svm.bias])
    provenance: dict[str, Any] = {
        key: " + ".join(dict.fromkeys(str(p.get(key, "not known")) for p in extractor.provenances))
        for key in ("network", "weights", "license", "credit")
    }
    provenance |= {"recipe": "svm", "C": svm.strength, "scale": extractor.scale}
    rows = [{"C": c, "validation_score": score} for c, score in svm.validation_scores.items()]
    whole = standalone_model(extractor.graph.then(head), "svm")
    return finish_classifier(run, whole, History(epochs=rows), provenance)


def _describe(extractor: FeatureExtractor, run: Run, split: str) -> Examples:
    photos = run.photos(split)
    features = np.zeros((len(photos.examples), *extractor.shapes["features"]), np.float32)
    targets = np.zeros((len(features), len(photos.indices)), np.int8)
    items = (
        (example, encoded, example.name) for example, encoded in run.source.read(photos.examples)
    )
    results = progress_bar(extractor.stream(items), f"Descriptors ({split})", len(features))
    for row, (example, result) in enumerate(results):
        if isinstance(result, ImageError):
            raise result
        features[row] = result["features"]
        for label, is_sure in run.source.labels_of(example).items():
            targets[row, photos.indices[label]] = 1 if is_sure else -1
    return Examples(features, targets)
