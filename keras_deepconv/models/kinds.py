"""The kinds of model that a run can save. Imports no TensorFlow.

A model's provenance names its kind under `task`. Where that is absent, it is a classifier.
"""

from dataclasses import dataclass

from keras_deepconv.errors import UsageError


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


def require_kind(name: str, found: str, needed: str) -> None:
    """Refuses the model called `name`, whose kind is `found`, unless that is the `needed` one."""
    if found == needed:
        return
    advice = f"`{KINDS[needed].trained_by}` makes one"
    if needed == CLASSIFIER:
        advice = f"use `{KINDS[found].run_by}`"
    raise UsageError(f"{name} is a {found}, and this needs a {needed}; {advice}.")
