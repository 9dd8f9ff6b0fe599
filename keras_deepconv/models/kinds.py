"""The kinds of model that a run can save. Imports no TensorFlow.

A model's provenance names its kind under `task`. Where that is absent, it is a classifier.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """The commands that train and run one kind of model."""

    trained_by: str
    run_by: str


CLASSIFIER, LOCALIZER, DETECTOR = "classifier", "localizer", "detector"
KINDS = {
    CLASSIFIER: Kind("finetune", "predict"),
    LOCALIZER: Kind("train-localizer", "localize"),
    DETECTOR: Kind("train-detector", "detect"),
}
