"""A classifier, grown into a localiser or a detector."""

from typing import Any

import keras
from keras import layers

from keras_deepconv import regions
from keras_deepconv.layers import BoxRegression, RegionPooling, ScoredBoxes, Standardization
from keras_deepconv.networks.blocks import CLASSIFIER_NAME, dropout
from keras_deepconv.passes.graph import Graph

NEW_LAYERS = "box_"  # How the names of the layers that are added here begin.
_REGION_SIDE = 1 - 2 * regions.MARGIN  # An untrained regression answers the proposal itself.


def with_regression(classifier: keras.Model, per_class: bool, detects: bool) -> keras.Model:
    """Adds boxes to a classifier that sees one window at a time."""
    names = {layer.name for layer in classifier.layers}
    # GoogLeNet's pooled vector no longer knows where anything is.
    source = "fc2" if "fc2" in names else "inception_5b_output"
    found = _boxes(
        classifier.get_layer(source).output, classifier.output.shape[-1], per_class, detects
    )
    outputs = ScoredBoxes(name="boxes_and_logits")([found, classifier.output])
    return keras.Model(classifier.input, outputs, name=classifier.name)


def with_region_pooling(classifier: keras.Model, rate: float | None) -> keras.Model:
    """Runs the convolutions up to a stride of 16 on a whole photo, and the rest on each window."""
    images, windows = (
        keras.Input((None, None, 3), name="images"),
        keras.Input((None, 4), name="windows"),
    )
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
    outputs = ScoredBoxes(name="boxes_and_logits")([_boxes(x, count, True, True), logits(x)])
    return keras.Model([images, windows], outputs, name=classifier.name)


def _boxes(features: Any, classes: int, per_class: bool, detects: bool) -> Any:
    regression = BoxRegression(
        classes, per_class, _REGION_SIDE if detects else 0.5, name="box_regression"
    )
    return regression(Standardization(name="box_features")(features))
