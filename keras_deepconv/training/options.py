"""How a run is carried out, as opposed to what it learns. Imports no TensorFlow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from keras_deepconv.data.feeding.windows import CACHE_GB
from keras_deepconv.data.splits import TEST_FRACTION, VALIDATION_FRACTION
from keras_deepconv.errors import UsageError, require_choice, require_count

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

POLICIES = {"float32": "float32", "float16": "mixed_float16", "bfloat16": "mixed_bfloat16"}
# The options that change the result. The others may differ when a run is resumed.
RESULT_OPTIONS = ("seed", "init_seed", "precision", "validation_fraction", "test_fraction")


@dataclass(frozen=True)
class RunOptions:
    """Settings that every training function takes as keyword arguments.

    Attributes:
        seed: Decides the order of photos, their augmentation and dropout.
        init_seed: Decides the initial weights, so that an ensemble's members can share them.
        strategy: "auto", "one_device", "mirrored", "multi_worker", "parameter_server", "tpu",
            or a `tf.distribute.Strategy`.
        precision: "float32", or mixed "float16" (with loss scaling) or "bfloat16".
        accumulation_steps: Each device cuts its share of a batch into this many micro-batches, to
            save memory.
        xla: Compile the forward and backward pass. By default on GPUs, where it helps.
        cache_gb: Memory for decoded photos; 0 decodes them again in every epoch.
        validation_fraction: The share of the photos that chooses the best epoch.
        test_fraction: The share of the photos that measures the finished model.
        driver: The class that feeds batches to the step, in place of ours; see `tpu/`.
        callbacks: Keras callbacks, which get the log names that `fit` uses, such as `val_loss`.

    Raises:
        UsageError: If a value is out of its range.

    Example:
        >>> keras_deepconv.train("vgg-a", "photos", "runs/a", precision="bfloat16", cache_gb=16)
    """

    seed: int = 0
    init_seed: int = 0
    strategy: "str | tf.distribute.Strategy" = "auto"
    precision: str = "float32"
    accumulation_steps: int = 1
    xla: bool | None = None
    cache_gb: float = CACHE_GB
    validation_fraction: float = VALIDATION_FRACTION
    test_fraction: float = TEST_FRACTION
    driver: type | None = None
    callbacks: "Sequence[keras.callbacks.Callback]" = ()

    def __post_init__(self) -> None:
        require_count("seed", self.seed, 0)
        require_count("init_seed", self.init_seed, 0)
        require_count("accumulation_steps", self.accumulation_steps)
        require_choice("precision", self.precision, POLICIES)
        if not (self.driver is None or hasattr(self.driver, "advance")):
            raise UsageError(f"`driver` must be a subclass of Driver; received {self.driver!r}.")
        if not self.cache_gb >= 0:
            raise UsageError(f"`cache_gb` must be at least 0; received {self.cache_gb!r}.")
