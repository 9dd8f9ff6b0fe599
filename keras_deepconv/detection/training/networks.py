"""A classifier, grown into a localiser or a detector."""

import keras
from keras import layers

from keras_deepconv.detection import regions
from keras_deepconv.layers import (
    BoxRegression,
    ChannelSlice,
    RegionPooling,
    ScoredBoxes,
    Standardization,
)
from keras_deepconv.networks.blocks import CLASSIFIER_NAME, dropout
from keras_deepconv.passes.graph import Graph

NEW_LAYERS = "box_"  # How the names of the layers that are added here begin.
_REGION_SIDE = 1 - 2 * regions.MARGIN  # An untrained regression answers the proposal itself.


def with_regression(classifier: keras.Model, per_class: bool, detects: bool) -> keras.Model:
    """Adds boxes to a classifier that sees one window at a time."""
    by_name = {layer.name: layer for layer in classifier.layers}
    count, logits = classifier.output.shape[-1], classifier.output
    if "fc2" in by_name:
        features = Standardization(name="box_features")(by_name["fc2"].output)
    else:
        # The pooled vector has lost all position, and 5b alone knows an object better than its
        # extent, which stage 4's map supplies.
        stage_4 = next(layer for name, layer in by_name.items() if name.startswith("pool4"))
        maps = [
            Standardization(name=f"box_stage_{stage}")(layer.output)
            for stage, layer in ((4, stage_4), (5, by_name["inception_5b_output"]))
        ]
        features = layers.Concatenate(name="box_features")(maps)
        logits = ChannelSlice(maps[0].shape[-1], features.shape[-1], name="box_5b")(features)
        for layer in classifier.layers[list(by_name).index("avg_pool") :]:
            logits = layer(logits)
    side = _REGION_SIDE if detects else 0.5 if "fc2" in by_name else 1.0
    found = BoxRegression(count, per_class, side, name="box_regression")(features)
    outputs = ScoredBoxes(name="boxes_and_logits")([found, logits])
    return keras.Model(classifier.input, outputs, name=classifier.name)


def with_region_pooling(classifier: keras.Model, rate: float | None) -> keras.Model:
    """Runs the convolutions up to a stride of 16 on a whole photo, and the rest on each window."""
    images = keras.Input((None, None, 3), name="images")
    windows = keras.Input((None, 4), name="windows")
    graph, names = Graph.of(classifier), [layer.name for layer in classifier.layers]
    if "fc1" in names:  # As in Fast R-CNN, the regions take the place of the last pool.
        maps = graph.up_to(graph.maker(graph.activation_of("block5_pool")).inputs[0]).run(images)
        x = RegionPooling(7, 16, name="box_pooling")([maps, windows])
        for layer in classifier.layers[names.index("flatten") : -1]:
            x = layer(x)
    else:
        maps = graph.up_to(graph.activation_of("inception_4e_output")).run(images)
        maps = Standardization(name="box_maps")(maps)
        # The three pools before it pad only after the map, which moves each place by this much.
        x = RegionPooling(4, 16, offset=6.5, name="box_pooling")([maps, windows])
        x = layers.Flatten(name="box_flatten")(x)
        x = layers.Dense(512, "relu", kernel_initializer="he_normal", name="box_fc")(x)
        x = dropout(x, rate, "box_dropout")
    count = classifier.output.shape[-1]
    logits = layers.Dense(count, kernel_initializer="zeros", dtype="float32", name=CLASSIFIER_NAME)
    regression = BoxRegression(count, side=_REGION_SIDE, name="box_regression")
    found = regression(Standardization(name="box_features")(x))
    outputs = ScoredBoxes(name="boxes_and_logits")([found, logits(x)])
    return keras.Model([images, windows], outputs, name=classifier.name)
