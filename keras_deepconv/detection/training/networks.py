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
from keras_deepconv.networks.family import Family
from keras_deepconv.passes.graph import Graph

_REGION_SIDE = 1 - 2 * regions.MARGIN  # An untrained regression answers the proposal itself.


def with_regression(
    classifier: keras.Model, family: Family, per_class: bool, detects: bool
) -> keras.Model:
    """Adds boxes to a classifier that sees one window at a time."""
    count, logits = classifier.output.shape[-1], classifier.output
    if family.hidden_layers:
        last_hidden = classifier.get_layer(family.hidden_layers[-1])
        features, first_side = Standardization(name="box_features")(last_hidden.output), 0.5
    else:
        # The pooled vector has lost all position, so the boxes come from two feature maps. The
        # last one knows what the object is, and the one before the last stage knows its extent.
        top = _top_of(classifier, family)
        lower = Standardization(name="box_stage_4")(_last_pool(classifier, family).output)
        upper = Standardization(name="box_stage_5")(top[0].input)
        features, first_side = layers.Concatenate(name="box_features")([lower, upper]), 1.0
        logits = ChannelSlice(lower.shape[-1], features.shape[-1], name="box_5b")(features)
        for layer in top:
            logits = layer(logits)
    side = _REGION_SIDE if detects else first_side
    found = BoxRegression(count, per_class, side, name="box_regression")(features)
    outputs = ScoredBoxes(name="boxes_and_logits")([found, logits])
    return keras.Model(classifier.input, outputs, name=classifier.name)


def with_region_pooling(
    classifier: keras.Model, family: Family, dropout_rate: float | None
) -> keras.Model:
    """Runs the convolutions up to a stride of 16 on a whole photo, and the rest on each window."""
    images = keras.Input((None, None, 3), name="images")
    windows = keras.Input((None, 4), name="windows")
    graph, last_pool = Graph.of(classifier), _last_pool(classifier, family)
    maps = graph.up_to(graph.maker(graph.activation_of(last_pool.name)).inputs[0]).run(images)
    if family.hidden_layers:  # As in Fast R-CNN, the regions take the place of the last pool.
        cells = last_pool.output.shape[1]
        x = RegionPooling(cells, 16, family.map_offset, name="box_pooling")([maps, windows])
        for layer in _top_of(classifier, family)[:-1]:
            x = layer(x)
    else:
        maps = Standardization(name="box_maps")(maps)
        x = RegionPooling(4, 16, family.map_offset, name="box_pooling")([maps, windows])
        x = layers.Flatten(name="box_flatten")(x)
        x = layers.Dense(512, "relu", kernel_initializer="he_normal", name="box_fc")(x)
        x = dropout(x, dropout_rate, "box_dropout")
    count = classifier.output.shape[-1]
    logits = layers.Dense(count, kernel_initializer="zeros", dtype="float32", name=CLASSIFIER_NAME)
    regression = BoxRegression(count, side=_REGION_SIDE, name="box_regression")
    found = regression(Standardization(name="box_features")(x))
    outputs = ScoredBoxes(name="boxes_and_logits")([found, logits(x)])
    return keras.Model([images, windows], outputs, name=classifier.name)


def _last_pool(classifier: keras.Model, family: Family) -> keras.Layer:
    return next(layer for layer in classifier.layers if layer.name.startswith(family.last_pool))


def _top_of(classifier: keras.Model, family: Family) -> list[keras.Layer]:
    """The layers from the last feature map to the logits, which form a chain."""
    names = [layer.name for layer in classifier.layers]
    return classifier.layers[names.index(family.top_start) :]
