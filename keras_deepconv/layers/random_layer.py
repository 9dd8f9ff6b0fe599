"""The base class of the augmentation layers, which vary each image of a batch on its own."""

from typing import Any

import keras
from keras import ops


class PerImageRandomLayer(keras.layers.Layer):
    """Draws `draw_count` uniform random numbers for each image, and passes them to `transform`.

    The input is a batch of RGB images with values from 0 to 255, channels last.
    """

    draw_count = 0
    config_names: tuple[str, ...] = ()

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**({"dtype": "float32"} | kwargs))
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def transform(self, images: Any, draws: Any) -> Any:
        """Augments a batch with the given random numbers, as a call in training does with its own.

        It keeps no state, so a training loop can call it with numbers made from its own seed.

        Args:
            images: A tensor of shape `(images, height, width, channels)`.
            draws: Uniform random numbers in [0, 1), of shape `(images, layer.draw_count)`.

        Returns:
            The augmented images.

        Example:
            >>> import keras
            >>> from keras_deepconv import layers
            >>> layer = layers.RandomFlip()
            >>> draws = keras.random.uniform((8, layer.draw_count), seed=0)
            >>> flipped = layer.transform(keras.ops.ones((8, 32, 32, 3)), draws)
        """
        raise NotImplementedError

    def for_inference(self, images: Any) -> Any:
        """What the layer does outside training: a crop takes the centre, and others do nothing.

        Args:
            images: A tensor of shape `(images, height, width, channels)`.

        Returns:
            The images as the network should see them at inference.

        Example:
            >>> import keras
            >>> from keras_deepconv import layers
            >>> centre = layers.RandomCrop(24).for_inference(keras.ops.ones((8, 32, 32, 3)))
        """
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

        # Every replica holds the same generator state, so add its id to get different numbers.
        seed = tf.cast(self.seed_generator.next(), tf.int32)
        context = tf.distribute.get_replica_context()
        if context is not None:
            seed += tf.stack([context.replica_id_in_sync_group * 1_000_003, 0])
        return tf.random.stateless_uniform(shape, seed)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        names = ("seed", *self.config_names)
        return super().get_config() | {name: getattr(self, name) for name in names}
