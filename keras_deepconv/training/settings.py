"""The keyword arguments of the training functions. Imports no TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from keras_deepconv._util.files import Location
from keras_deepconv.images.augmentation import Augmentation

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

Value = TypeVar("Value")


class TrainingSettings(TypedDict, total=False):
    """The less common keyword arguments that every training function takes.

    Most are the attributes of `Recipe`, `Augmentation` and `RunOptions`, which say what each one
    means. `check` describes the last five, which say how to read the data.

    Example:
        >>> keras_deepconv.finetune("googlenet", "photos", "runs/signs", flip=False, stop_after=2)
    """

    name: str
    optimizer: str
    momentum: float
    weight_decay: float
    clip_norm: float
    schedule: str
    decay_factor: float
    decay_epochs: int
    patience: int
    warmup_epochs: float
    label_smoothing: float
    dropout: float | None
    auxiliary_weight: float
    average_decay: float
    balance_classes: bool
    monitor: str
    stop_after: int
    batch_norm: bool
    initializer: str

    augmentation: Augmentation | str
    crop: str
    scales: Sequence[int]
    area: Sequence[float]
    aspect: Sequence[float]
    random_interpolation: bool
    flip: bool
    color: str
    color_statistics: str

    init_seed: int
    strategy: "str | tf.distribute.Strategy"
    precision: str
    accumulation_steps: int
    xla: bool | None
    cache_gb: float
    validation_fraction: float
    test_fraction: float
    driver: type | None
    callbacks: "Sequence[keras.callbacks.Callback]"

    data_dir: Location | None
    file_column: str | None
    label_column: str | None
    label_separator: str | None
    class_names: Sequence[str] | None


class _Default:
    """Marks a value as a parameter's default."""


def default(value: Value) -> Value:
    """A number or string that equals `value`, and that `was_passed` can tell from a caller's own.

    A signature can then show its defaults, while a recipe or a resumed run still overrules them.
    """
    return type("Default", (type(value), _Default), {})(value)


def was_passed(value: Any) -> bool:
    """Whether the caller gave `value` to a parameter whose default is `default(...)` or None."""
    return value is not None and not isinstance(value, _Default)


def passed_only(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if was_passed(value)}


def plain_values(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`arguments`, with an ordinary number or string in place of each `default(...)`."""
    return {
        name: type(value).__bases__[0](value) if isinstance(value, _Default) else value
        for name, value in arguments.items()
    }
