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
from keras_deepconv.networks.family import Family, FeatureTap, StoredLayers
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
_TAPS = {
    stage: FeatureTap(f"stage_{stage}", is_lower=stage.startswith("4"))
    for stage in ("4a", "4b", "4c", "4d", "4e", "5a", "5b")
}
_AUXILIARY_STAGES = {"aux1": "4a", "aux2": "4d"}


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
    heads = {"main": _main_head(x, stages, is_paper, top, style)} if top.has_main else {}
    if not top.auxiliary:
        return heads["main"]
    for head, stage in _AUXILIARY_STAGES.items():
        heads[head] = _auxiliary_head(stages[stage], head, is_paper, top, style)
    # Older Keras matches metrics to the names of the last layers, and not to the dict's keys.
    named = {head: layers.Identity(name=head, dtype=y.dtype)(y) for head, y in heads.items()}
    return {"main": x} | named


def _main_head(x: Any, stages: dict[str, Any], is_paper: bool, top: Top, style: ConvStyle) -> Any:
    if top.reads_stages:
        x = _joined_taps(stages)
    x = layers.GlobalAveragePooling2D(name="avg_pool")(x)
    usual_rate = 0.4 if is_paper else 0.2
    rate = usual_rate if top.dropout is None else top.dropout
    return classifier(dropout(x, rate, "dropout"), top, style)


def _joined_taps(stages: dict[str, Any]) -> Any:
    """Joins the modules from 4a on. Lower ones often separate new classes better than 5b does."""
    maps = []
    for stage, tap in _TAPS.items():
        x = stages[stage]
        if tap.is_lower:  # Stage 4's maps are twice as large as stage 5's.
            x = CeilMaxPooling2D(name=f"{tap.name}_pool")(x)
        maps.append(Standardization(name=tap.name)(x))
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


def _variant_of(stored: StoredLayers) -> str:
    wide_branch = stored.get("inception_3a_5x5")
    if wide_branch and wide_branch[0].shape[:2] == (3, 3):
        return "torchvision"
    return "paper"


FAMILY = Family(
    graph=googlenet,
    recipe="googlenet",
    first_convolution="conv1_7x7_s2",
    upper_layers=("inception_4", "inception_5"),
    last_pool="pool4",
    top_start="avg_pool",
    map_offset=6.5,  # The first three pools pad only after the map, which shifts every cell.
    feature_taps=tuple(_TAPS.values()),
    auxiliary_layers=tuple(
        f"{head}_{part}"
        for head in _AUXILIARY_STAGES
        for part in ("conv", "conv_bn", "fc", "predictions")
    ),
    auxiliary_min_side=79,  # Below this, stage 4 no longer fills the heads' 5x5 pool.
    variant_of=_variant_of,
)
