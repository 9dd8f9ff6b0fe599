"""The failures that a user can fix. Each message is one line that names its cause."""

import errno
import numbers
import warnings
from collections.abc import Collection, Sequence
from typing import Any

# The codes of an OSError for a full disk and for a quota that is used up.
FULL_DISK_CODES = (errno.ENOSPC, errno.EDQUOT)


class DeepconvError(Exception):
    """The base class of all of our errors. The command line prints them without a traceback.

    Example:
        >>> try:
        ...     keras_deepconv.finetune("googlenet", "photos", "runs/flowers")
        ... except keras_deepconv.DeepconvError as error:
        ...     print(error)
    """


class UsageError(DeepconvError, ValueError):
    """An argument is wrong, contradicts another one, or would have no effect.

    Example:
        >>> try:
        ...     keras_deepconv.Classifier("googlenet", protocol="best")
        ... except keras_deepconv.UsageError as error:
        ...     print(error)
    """


class WeightsError(UsageError):
    """A weights or model file is missing, damaged, or made for another network.

    Example:
        >>> try:
        ...     keras_deepconv.Classifier("googlenet", weights="vgg16.safetensors")
        ... except keras_deepconv.WeightsError as error:
        ...     print(error)
    """


class ImageError(UsageError):
    """A photo cannot be read.

    Args:
        name: The photo's path, or another name for it. It is kept as the attribute `name`.
        reason: What is wrong with the photo. It is kept as the attribute `reason`.

    Example:
        >>> try:
        ...     keras_deepconv.read_photo("upload.jpg")
        ... except keras_deepconv.ImageError as error:
        ...     print(error.name, error.reason)
    """

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class DataError(UsageError):
    """A data set is missing or ambiguous, or does not suit the model.

    Example:
        >>> try:
        ...     keras_deepconv.evaluate("runs/flowers", "photos_of_cars")
        ... except keras_deepconv.DataError as error:
        ...     print(error)
    """


class DownloadError(DeepconvError, OSError):
    """Published weights could not be downloaded, or have the wrong checksum.

    The message gives their address, and the path at which to put the file by hand.

    Example:
        >>> try:
        ...     keras_deepconv.Classifier("vgg16")
        ... except keras_deepconv.DownloadError as error:
        ...     print(error)
    """


class TrainingError(DeepconvError, RuntimeError):
    """A training run could not go on, for example because its loss was no longer finite.

    Example:
        >>> try:
        ...     keras_deepconv.train("vgg-a", "photos", "runs/vgg", learning_rate=10)
        ... except keras_deepconv.TrainingError as error:
        ...     print(error)
    """


class ExportError(DeepconvError, RuntimeError):
    """An exported model did not answer as the Keras model does, so it was not kept.

    Example:
        >>> try:
        ...     keras_deepconv.export_model("runs/flowers", "saved_models/flowers")
        ... except keras_deepconv.ExportError as error:
        ...     print(error)
    """


class ServingError(DeepconvError, RuntimeError):
    """A TF Serving address or an exported SavedModel did not answer, or not as our exports do.

    Example:
        >>> try:
        ...     keras_deepconv.Classifier("http://localhost:8501/v1/models/flowers")
        ... except keras_deepconv.ServingError as error:
        ...     print(error)
    """


class DeepconvWarning(UserWarning):
    """The category of our warnings: the work goes on, but there is something you should know.

    Example:
        >>> import warnings
        >>> warnings.simplefilter("error", keras_deepconv.DeepconvWarning)
    """


def warn(message: str) -> None:
    """Issues a `DeepconvWarning`."""
    warnings.warn(message, DeepconvWarning, stacklevel=3)


def first_line(error: BaseException) -> str:
    """Shortens another library's error so that it fits inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Quotes the first few names and counts the rest."""
    shown = ", ".join(repr(name) for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


def require_choice(argument: str, value: Any, choices: Collection[Any]) -> None:
    """Raises UsageError unless `value` is one of `choices`."""
    is_plain = value is None or isinstance(value, str | numbers.Real)
    if not (is_plain and value in list(choices)):
        listed = ", ".join(repr(choice) for choice in choices)
        raise UsageError(f"`{argument}` must be one of {listed}; received {value!r}.")


def require_count(argument: str, value: Any, least: int = 1) -> None:
    """Raises UsageError unless `value` is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise UsageError(
            f"`{argument}` must be a whole number of at least {least}; received {value!r}."
        )


def require_fraction(argument: str, value: Any) -> None:
    """Raises UsageError unless `value` is at least 0 and below 1."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < 1:
        raise UsageError(f"`{argument}` must be at least 0 and below 1; received {value!r}.")
