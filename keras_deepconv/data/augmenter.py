"""The device's half of augmentation: crop, flip and colour, as a pure function of the batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from keras import ops

from keras_deepconv.augmentation import IMAGENET_COMPONENTS, Augmentation
from keras_deepconv.layers import PCAColorShift, PhotometricDistortion, RandomCrop
from keras_deepconv.layers.random_layer import PerImageRandomLayer


class Augmenter:
    """Turns a training feed's batch into float RGB crops."""

    def __init__(
        self,
        augmentation: Augmentation,
        side: int,
        components: Sequence[Sequence[float]] = IMAGENET_COMPONENTS,
    ) -> None:
        self._crop = RandomCrop(side, flip=augmentation.flip)
        self._colors: list[PerImageRandomLayer] = []
        if augmentation.color == "photometric":
            self._colors.append(PhotometricDistortion())
        if augmentation.color != "none":
            self._colors.append(PCAColorShift(components))

    def __call__(self, batch: Mapping[str, Any]) -> Any:
        draws, used = batch["draws"], self._crop.draw_count
        images = self._crop.transform(batch["images"], draws[:, :used], batch["extents"])
        for layer in self._colors:
            images = layer.transform(images, draws[:, used : used + layer.draw_count])
            used += layer.draw_count
        return ops.cast(images, "float32")
