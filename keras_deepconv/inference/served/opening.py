"""Opens a `model` argument that is an export folder or a server's address."""

from collections.abc import Mapping, Sequence

from keras_deepconv.errors import UsageError
from keras_deepconv.inference.served.served_model import ServedModel
from keras_deepconv.labels import Classes
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.class_names import read_class_names, renamed
from keras_deepconv.models.exports import is_address, version_in


def open_served(choices: Sequence[ModelChoice], timeout: float | None = None) -> ServedModel | None:
    """The exported model that `choices` name, or None if they name other kinds of model."""
    choice = next((choice for choice in choices if choice.is_served), None)
    if timeout is not None and not (choice and is_address(choice.saved)):
        raise UsageError("`timeout` has no effect unless `model` is a server's address; drop it.")
    if choice is None:
        return None
    if len(choices) > 1:
        raise UsageError(
            "A SavedModel returns only its best classes, so it cannot be part of an ensemble. "
            "Give the run folders, or export them together."
        )
    served: ServedModel
    if folder := version_in(choice.saved):
        from keras_deepconv.inference.served.folder import SavedModelFolder  # Imports TensorFlow.

        served = SavedModelFolder(choice.name, folder)
    else:
        from keras_deepconv.inference.served.rest import RestModel

        served = RestModel(choice.saved, timeout)
    refuse_fixed_settings(served, {"preprocessing": choice.preprocessing is not None})
    if served.card is not None:
        served.classes, _ = renamed(served.classes, {}, choice.class_names, served.name)
    elif names := read_class_names(choice.class_names):
        served.classes = Classes.named(names)
    return served


def refuse_fixed_settings(served: ServedModel, is_given: Mapping[str, bool]) -> None:
    for argument, given in is_given.items():
        if given:
            raise UsageError(
                f"`{argument}` has no effect on {served.name}, whose export settled that; drop it."
            )
