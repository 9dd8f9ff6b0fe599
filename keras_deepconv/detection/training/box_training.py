"""The steps that training a localiser and training a detector share."""

import dataclasses
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_deepconv.data.feeding.augmenter import ColorAugmenter
from keras_deepconv.data.feeding.feeds import OrderedFeed, Rows, ShuffledFeed
from keras_deepconv.data.source import TEST, TRAIN, VALIDATION
from keras_deepconv.detection.evaluation import score_boxes
from keras_deepconv.detection.inference.findings import BoxFinder
from keras_deepconv.detection.models import BoxModel, with_box_info
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.labels import Classes
from keras_deepconv.layers import Standardization
from keras_deepconv.training import fitting
from keras_deepconv.training.history import History
from keras_deepconv.training.objectives import Objective
from keras_deepconv.training.runs import RunResult
from keras_deepconv.training.transfer import Transfer

_MEASURED_PHOTOS = 16


def running_precision(transfer: Transfer) -> str:
    """For the detector's passes over all proposals, which may take longer than its training."""
    return "bfloat16" if transfer.options.precision == "bfloat16" else "float32"


def color_augmenter(transfer: Transfer) -> ColorAugmenter:
    colors = fitting.measured_colors(transfer.run, transfer.recipe)
    return ColorAugmenter(transfer.recipe.augmentation, colors.components if colors else None)


def measure_features(
    transfer: Transfer, model: keras.Model, rows: Rows, objective: Objective
) -> None:
    """Sets each `Standardization` of `model` from some training photos, in the order they run."""
    photos = transfer.run.photos(TRAIN)
    some = photos.examples[:: -(-len(photos.examples) // _MEASURED_PHOTOS)]
    batches = list(OrderedFeed(dataclasses.replace(photos, examples=some), rows, 1).batches())
    for layer in (layer for layer in model.layers if isinstance(layer, Standardization)):
        # With the model's own output beside it, every input stays connected.
        probe = keras.Model(model.input, [layer.input, model.output])
        run = tf.function(
            lambda b, probe=probe: probe(objective.inputs(b, False))[0], autograph=False
        )
        layer.measure(np.concatenate([run(batch) for batch in batches]))
        transfer.measured[layer.name] = layer.get_weights()


def fit_boxes(
    transfer: Transfer, build: Callable[[], keras.Model], rows: Rows, objective: Objective
) -> tuple[keras.Model, History]:
    run, recipe, options = transfer.run, transfer.recipe, transfer.options
    feeds = (
        ShuffledFeed(run.photos(TRAIN), rows, recipe.batch_size, options.seed),
        OrderedFeed(run.photos(VALIDATION), rows, recipe.batch_size // options.accumulation_steps),
    )
    return fitting.fit(run, transfer.strategy, recipe, build, objective, feeds)


def box_model(
    transfer: Transfer, model: keras.Model, scoring: str, provenance: dict[str, Any]
) -> BoxModel:
    run = transfer.run
    final = with_box_info(model, scoring, run.class_names, provenance)
    return BoxModel(run.folder.location, final, Classes.named(run.class_names), provenance)


def finish_boxes(
    transfer: Transfer, model: BoxModel, finder: BoxFinder, history: History
) -> RunResult:
    source = transfer.run.source
    assert isinstance(source, BoxSource)
    return fitting.finish(
        transfer.run,
        model.model,
        history,
        lambda items, count, folder: score_boxes(finder, source, items, count, TEST, folder),
    )
