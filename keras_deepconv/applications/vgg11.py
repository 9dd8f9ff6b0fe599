"""VGG-11, laid out like a module of `keras.applications`."""

from collections.abc import Callable

import keras

from keras_deepconv.applications.assemble import Shape, WeightsArgument
from keras_deepconv.applications.decoding import decode_predictions
from keras_deepconv.applications.vgg import VGG
from keras_deepconv.layers.preprocessing import preprocess_input

__all__ = ["VGG11", "decode_predictions", "preprocess_input"]


def VGG11(
    include_top: bool = True,
    weights: WeightsArgument = "imagenet",
    input_tensor: keras.KerasTensor | None = None,
    input_shape: Shape | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: str | Callable | None = "softmax",
    name: str = "vgg11",
    *,
    batch_norm: bool | None = None,
    dropout: float = 0.0,
    new_head: bool = False,
    initializer: str | keras.Initializer = "glorot_uniform",
) -> keras.Model:
    """Builds VGG-11, which is configuration A of Simonyan & Zisserman (2014).

    Args:
        include_top: Whether to include the three dense layers.
        weights: None for random weights, "imagenet" or "torchvision" for torchvision's, since
            Oxford published none for this depth, or the path of a `.keras`, `.h5`,
            `.caffemodel`, `.safetensors` or `.pth` file, whose layers are matched by name.
        input_tensor: A Keras tensor to build on. The layers before it are left as they are.
        input_shape: `(height, width, channels)`, at least 32x32. The default is `(224, 224, 3)`.
            Without the top, the sides may be None, which is then the default. Pretrained weights
            also accept one channel, which they read as a grey image.
        pooling: What to return without the top: None for the last feature map, or "avg" or "max"
            for its global average or maximum.
        classes: The number of outputs. With published weights it must be 1000, unless `new_head`
            is true.
        classifier_activation: "softmax" for probabilities, or None for logits.
        name: The model's name.
        batch_norm: Whether to put batch normalisation before each convolution's ReLU. By default
            it is there only if the weights need it.
        dropout: The dropout rate after each hidden dense layer. The paper trains with 0.5. A rate
            of 0 adds no layer.
        new_head: Whether to give the last layer `classes` outputs and random weights. Every other
            layer is still loaded from `weights`.
        initializer: The Keras initializer for the kernels that `weights` does not supply.

    Returns:
        A Keras model that takes the output of `preprocess_input`.

    Raises:
        UsageError: If an argument is wrong, or contradicts the weights.
        WeightsError: If a weights file is missing or damaged, or is for another network.
        DownloadError: If published weights cannot be downloaded.

    Example:
        >>> from keras_deepconv import applications
        >>> model = applications.VGG11(weights=None, include_top=False, pooling="avg")
        >>> model.output_shape
        (None, 512)
    """
    return VGG("A", **locals())
