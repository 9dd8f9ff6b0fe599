"""The base of the augmentation layers: every image gets random numbers of its own."""

from typing import Any

import keras
from keras import ops


class PerImageRandomLayer(keras.layers.Layer):
    """Draws `draw_count` uniform numbers for each image, and hands them to `transform`.

    `transform` is a pure function, so a trainer can call it with numbers from its own seed.
    Inputs are batches of RGB pixels in 0-255, channels last.
    """

    draw_count = 0
    config_names: tuple[str, ...] = ()

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**({"dtype": "float32"} | kwargs))
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def transform(self, images: Any, draws: Any) -> Any:
        raise NotImplementedError

    def for_inference(self, images: Any) -> Any:
        return images

    def call(self, images: Any, training: bool = False) -> Any:
        if len(images.shape) != 4:
            raise ValueError(f"{self.name} needs a batch of images; received shape {images.shape}.")
        if training:
            shape = (ops.shape(images)[0], self.draw_count)
            images = self.transform(images, self._draws(shape))
        else:
            images = self.for_inference(images)
        return ops.cast(images, self.compute_dtype)

    def _draws(self, shape: tuple) -> Any:
        if keras.backend.backend() != "tensorflow":
            return keras.random.uniform(shape, dtype="float32", seed=self.seed_generator)
        import tensorflow as tf

        # Every replica holds the same generator state, and would draw the same numbers.
        seed = tf.cast(self.seed_generator.next(), tf.int32)
        if context := tf.distribute.get_replica_context():
            seed += tf.stack([context.replica_id_in_sync_group * 1_000_003, 0])
        return tf.random.stateless_uniform(shape, seed)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        names = ("seed", *self.config_names)
        return super().get_config() | {name: getattr(self, name) for name in names}
