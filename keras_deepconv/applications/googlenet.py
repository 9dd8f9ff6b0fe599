"""GoogLeNet, laid out like a module of `keras.applications`."""

from collections.abc import Callable

import keras

from keras_deepconv.applications.assemble import Shape, WeightsArgument, build
from keras_deepconv.applications.decoding import decode_predictions
from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.layers.preprocessing import preprocess_input
from keras_deepconv.networks.blocks import Top
from keras_deepconv.networks.registry import Request

__all__ = ["GoogLeNet", "decode_predictions", "preprocess_input"]


def GoogLeNet(
    include_top: bool = True,
    weights: WeightsArgument = "imagenet",
    input_tensor: keras.KerasTensor | None = None,
    input_shape: Shape | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: str | Callable | None = "softmax",
    name: str = "googlenet",
    *,
    include_auxiliary: bool = False,
    variant: str | None = None,
    batch_norm: bool | None = None,
    dropout: float | None = None,
    new_head: bool = False,
    initializer: str | keras.Initializer = "glorot_uniform",
) -> keras.Model:
    """Builds GoogLeNet, the Inception v1 network of Szegedy et al. (2014).

    Args:
        include_top: Whether to include the final pooling, the dropout and the dense layer.
        weights: None for random weights, "imagenet" for BVLC's, "torchvision" for torchvision's,
            or the path of a `.keras`, `.h5`, `.caffemodel`, `.safetensors` or `.pth` file, whose
            layers are matched by name.
        input_tensor: A Keras tensor to build on. The layers before it are left as they are.
        input_shape: `(height, width, channels)`, at least 32x32, or 79x79 with the auxiliary heads.
            The default is `(224, 224, 3)`, or `(None, None, 3)` without the top. The sides may be
            None unless there are auxiliary heads. Pretrained weights also accept one channel,
            which they read as a grey image.
        pooling: What to return without the top: None for the last feature map, or "avg" or "max"
            for its global average or maximum.
        classes: The number of outputs. With published weights it must be 1000, unless `new_head`
            is true.
        classifier_activation: "softmax" for probabilities, or None for logits.
        name: The model's name.
        include_auxiliary: Whether to add the two auxiliary classifiers. The model then returns a
            dictionary with the keys `main`, `aux1` and `aux2`. Without the top, `main` holds the
            features, for a head of your own; see `AuxiliaryModel`.
        variant: "paper", or "torchvision" for that library's different network, which has batch
            normalisation, 3x3 kernels in place of 5x5, and no local response normalisation (LRN).
            The default is the variant that the weights need, or else "paper".
        batch_norm: Whether to use batch normalisation in place of LRN and biases. By default it is
            used only if the weights need it.
        dropout: The dropout rate of the main classifier. The default is 0.4, or 0.2 for
            torchvision's variant. The auxiliary classifiers use 0.7, or none if this is 0.
        new_head: Whether to give the last layer of each classifier `classes` outputs and random
            weights. Every other layer is still loaded from `weights`.
        initializer: The Keras initializer for the kernels that `weights` does not supply.

    Returns:
        A Keras model that takes the output of `preprocess_input`.

    Raises:
        UsageError: If an argument is wrong, or contradicts the weights.
        WeightsError: If a weights file is missing or damaged, or is for another network.
        DownloadError: If published weights cannot be downloaded.

    Example:
        >>> from keras_deepconv import applications
        >>> model = applications.GoogLeNet(weights=None, include_top=False, pooling="avg")
        >>> model.output_shape
        (None, 1024)
    """
    require_choice("variant", variant, (None, "paper", "torchvision"))
    if variant == "torchvision" and batch_norm is False:
        raise UsageError("torchvision's GoogLeNet always has batch norm; drop batch_norm=False.")
    top = Top(classes, classifier_activation, dropout, include_auxiliary, has_main=include_top)
    return build(
        Request("googlenet", variant, batch_norm),
        top if include_top or include_auxiliary else None,
        weights,
        input_tensor=input_tensor,
        input_shape=input_shape,
        pooling=pooling,
        new_head=new_head,
        initializer=initializer,
        name=name,
    )
