"""A toy network, added as docs/contributing.md says. Importing this module registers "tiny"."""

import keras

from keras_deepconv.applications import assemble
from keras_deepconv.networks import registry
from keras_deepconv.networks.blocks import ConvStyle, Top, classifier, conv_relu, dropout
from keras_deepconv.networks.family import Family
from keras_deepconv.records import TORCHVISION_INPUT, Architecture
from keras_deepconv.training.initialization import building


def tiny(x, architecture, top, initializer):
    style = ConvStyle(architecture.batch_norm, initializer=initializer)
    for stage, width in enumerate((8, 16, 24, 32), start=1):
        x = conv_relu(x, width, 3, style, f"conv{stage}")
        x = keras.layers.MaxPooling2D(name=f"pool{stage}")(x)
    x = keras.layers.MaxPooling2D(name="pool5")(conv_relu(x, 32, 3, style, "conv5"))
    x = conv_relu(x, 32, 1, style, "conv6")
    if top is None:
        return x
    x = keras.layers.GlobalAveragePooling2D(name="avg_pool")(x)
    return classifier(dropout(x, top.dropout, "dropout"), top, style)


FAMILY = Family(
    graph=tiny,
    recipe="modern",
    first_convolution="conv1",
    upper_layers=("conv4", "conv5", "conv6"),
    last_pool="pool5",
    top_start="avg_pool",
)
registry.register(
    __name__,
    {"tiny": Architecture("tiny", "plain"), "tiny-bn": Architecture("tiny", "plain", True)},
)


def tiny_weights(folder, seed=0):
    """Writes random weights that stand in for pretrained ones, and returns their path."""
    with building(seed, "float32"):
        model = assemble.connect(
            keras.Input((64, 64, 3)),
            registry.NETWORKS["tiny"],
            Top(classes=10),
            TORCHVISION_INPUT,
            initializer="he_normal",
        )
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"tiny-{seed}.weights.h5"
    model.save_weights(path)
    return path
