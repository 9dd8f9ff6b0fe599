"""Measures a classifier's accuracy for its model card."""

from collections.abc import Sequence
from typing import Any

from keras_deepconv.evaluation.classes import evaluate_classifier
from keras_deepconv.export.job import Settings
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.protocols import Protocol


def measured_accuracy(
    models: Sequence[LabelledModel], protocol: Protocol, settings: Settings
) -> dict[str, Any]:
    """The accuracy on `settings.data`, with the export's own protocol and precision."""
    assert settings.data is not None
    # OpenVINO's bfloat16 rounds differently from TensorFlow's, which a server would use.
    library = "auto" if settings.precision == "float32" else "tensorflow"
    runtimes = [KerasRuntime(model, settings.precision, library=library) for model in models]
    scorer = Scorer(runtimes, protocol)
    return evaluate_classifier(scorer, settings.data, settings.data_options).headline()
