"""GoogLeNet (Szegedy et al. 2014), with Caffe's layer names and "_" for "/"."""

from typing import Any

from keras import layers

from keras_deepconv.layers import (
    CeilMaxPooling2D,
    GridAveragePooling2D,
    LocalResponseNormalization,
    Standardization,
)
from keras_deepconv.networks.blocks import (
    ConvStyle,
    Top,
    classifier,
    conv_relu,
    dense_relu,
    dropout,
)
from keras_deepconv.networks.inception import inception_module
from keras_deepconv.records import Architecture

INCEPTIONS = {  # Table 1: 1x1, 3x3 reduce, 3x3, 5x5 reduce, 5x5, pool projection.
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}
STAGE_SCALERS = {stage: f"stage_{stage}" for stage in INCEPTIONS if stage > "4"}
AUXILIARY_STAGES = {"aux1": "4a", "aux2": "4d"}
# The smallest side at which stage 4 still fills the heads' 5x5 pool.
AUXILIARY_MIN_SIDE = 79


def googlenet(x: Any, architecture: Architecture, top: Top | None, initializer: Any) -> Any:
    is_paper = architecture.variant == "paper"
    style = ConvStyle(architecture.batch_norm, initializer=initializer)
    x = _stem(x, style)
    stages = {}
    for stage, widths in INCEPTIONS.items():
        x = stages[stage] = inception_module(
            x,
            *widths,
            name=f"inception_{stage}",
            batch_norm=style.batch_norm,
            wide_kernel=5 if is_paper else 3,  # torchvision's checkpoint has 3x3 here.
            initializer=initializer,
        )
        if stage == "3b" or (stage == "4e" and is_paper):
            x = CeilMaxPooling2D(name=f"pool{stage[0]}_3x3_s2")(x)
        elif stage == "4e":
            x = layers.MaxPooling2D(2, padding="same", name="pool4_2x2_s2")(x)
    if top is None:
        return x
    x = layers.GlobalAveragePooling2D(name="avg_pool")(_joined(stages) if top.reads_stages else x)
    rate = (0.4 if is_paper else 0.2) if top.dropout is None else top.dropout
    main = classifier(dropout(x, rate, "dropout"), top, style)
    if not top.auxiliary:
        return main
    heads = {"main": main} | {
        head: _auxiliary_head(stages[stage], head, is_paper, top, style)
        for head, stage in AUXILIARY_STAGES.items()
    }
    # Older Keras matches metrics to the names of the last layers, and not to the dict's keys.
    return {head: layers.Identity(name=head, dtype=y.dtype)(y) for head, y in heads.items()}


def _joined(stages: dict[str, Any]) -> Any:
    """Lower modules keep what ImageNet's classes did not need, which other classes often do."""
    maps = []
    for stage, name in STAGE_SCALERS.items():
        x = stages[stage]
        x = CeilMaxPooling2D(name=f"{name}_pool")(x) if stage < "5" else x
        maps.append(Standardization(name=name)(x))
    return layers.Concatenate(name="stages")(maps)


def _stem(x: Any, style: ConvStyle) -> Any:
    def lrn(x: Any, name: str) -> Any:  # Batch norm takes its place.
        return x if style.batch_norm else LocalResponseNormalization(name=name)(x)

    # "same" would pad by 2 and 3 and shift every window against the checkpoints'.
    x = layers.ZeroPadding2D(3, name="conv1_pad")(x)
    x = conv_relu(x, 64, 7, style, "conv1_7x7_s2", strides=2, padding="valid")
    x = lrn(CeilMaxPooling2D(name="pool1_3x3_s2")(x), "pool1_norm1")
    x = conv_relu(x, 64, 1, style, "conv2_3x3_reduce")
    x = lrn(conv_relu(x, 192, 3, style, "conv2_3x3"), "conv2_norm2")
    return CeilMaxPooling2D(name="pool2_3x3_s2")(x)


def _auxiliary_head(x: Any, name: str, is_paper: bool, top: Top, style: ConvStyle) -> Any:
    if is_paper:
        x = layers.AveragePooling2D(5, strides=3, name=f"{name}_pool")(x)
    else:
        x = GridAveragePooling2D(4, name=f"{name}_pool")(x)
    x = layers.Flatten(name=f"{name}_flatten")(conv_relu(x, 128, 1, style, f"{name}_conv"))
    x = dense_relu(x, 1024, style, f"{name}_fc")
    x = dropout(x, 0.0 if top.dropout == 0 else 0.7, f"{name}_dropout")
    return classifier(x, top, style, f"{name}_predictions")
