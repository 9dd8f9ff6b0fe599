"""GoogLeNet, laid out like a module of `keras.applications`."""

from typing import Any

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
    input_tensor: Any = None,
    input_shape: Shape | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: Any = "softmax",
    name: str = "googlenet",
    *,
    include_auxiliary: bool = False,
    variant: str | None = None,
    batch_norm: bool | None = None,
    dropout: float | None = None,
    new_head: bool = False,
    initializer: Any = "glorot_uniform",
) -> keras.Model:
    """Builds GoogLeNet (Szegedy et al. 2014). It takes the output of `preprocess_input`.

    The arguments that it shares with `VGG` mean the same.

    Args:
        weights: None, "imagenet" (BVLC's), "torchvision", or a weights file.
        include_auxiliary: Return the dict `main`, `aux1`, `aux2`, and not the main head alone.
        variant: "paper", or "torchvision" for that library's different network (batch norm,
            3x3 in place of 5x5, no LRN). By default, what the weights need, or else "paper".
        batch_norm: Use batch norm in place of LRN and biases. By default, as the weights need.
        dropout: The main head's rate: by default 0.4, or 0.2 for torchvision's variant. The
            auxiliary heads use 0.7, unless this is 0.
    """
    require_choice("variant", variant, (None, "paper", "torchvision"))
    if variant == "torchvision" and batch_norm is False:
        raise UsageError("torchvision's GoogLeNet always has batch norm; drop batch_norm=False.")
    if include_auxiliary and not include_top:
        raise UsageError("The auxiliary heads are part of the top; pass include_top=True.")
    return build(
        Request("googlenet", variant, batch_norm),
        Top(classes, classifier_activation, dropout, include_auxiliary) if include_top else None,
        weights,
        input_tensor=input_tensor,
        input_shape=input_shape,
        pooling=pooling,
        new_head=new_head,
        initializer=initializer,
        name=name,
    )
