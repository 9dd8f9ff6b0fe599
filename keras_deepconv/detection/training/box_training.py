"""The steps that training a localiser and training a detector share."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_deepconv._util.sequences import evenly_spaced
from keras_deepconv.data.feeding.augmenter import ColorAugmenter
from keras_deepconv.data.feeding.feeds import OrderedFeed, Rows
from keras_deepconv.data.source import TEST, TRAIN, Example
from keras_deepconv.detection.evaluation import score_boxes
from keras_deepconv.detection.inference.findings import BoxFinder
from keras_deepconv.detection.models import BoxModel, with_box_info
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.errors import UsageError
from keras_deepconv.evaluation.reports import Report
from keras_deepconv.labels import Classes
from keras_deepconv.layers import Standardization
from keras_deepconv.models.seen_photos import SeenPhotos
from keras_deepconv.training.finishing import finish
from keras_deepconv.training.fitting import measured_colors
from keras_deepconv.training.history import History
from keras_deepconv.training.objectives import Objective
from keras_deepconv.training.plan import Plan
from keras_deepconv.training.pretrained import LayerValues, refuse_settings_for_new_networks
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import Run, RunResult

_MEASURED_PHOTOS = 16


def refuse_classifier_settings(plan: Plan, recipe: Recipe) -> None:
    refuse_settings_for_new_networks(plan, recipe)
    plan.refuse_unused(["random_interpolation"], "on box models, which always resize bilinearly")
    if recipe.auxiliary_weight:
        raise UsageError("Only classifiers have auxiliary heads; set `auxiliary_weight` to 0.")
    if recipe.augmentation.crop == "stretch":
        raise UsageError("Only classifiers take crop='stretch'; use 'area' or 'scale'.")


def color_augmenter(run: Run, recipe: Recipe) -> ColorAugmenter:
    colors = measured_colors(run, recipe)
    return ColorAugmenter(recipe.augmentation, colors.components if colors else None)


def measure_features(run: Run, model: keras.Model, rows: Rows, objective: Objective) -> LayerValues:
    """Sets each `Standardization` of `model` from some training photos, and returns their weights.

    They are measured in the order in which they run, since each changes what the next one sees.
    """
    photos = run.photos(TRAIN)
    sample = dataclasses.replace(photos, examples=evenly_spaced(photos.examples, _MEASURED_PHOTOS))
    batches = list(OrderedFeed(sample, rows, 1).batches())
    layers = [layer for layer in model.layers if isinstance(layer, Standardization)]
    for layer in layers:
        layer.measure(_inputs_of(layer, model, batches, objective))
    return {layer.name: layer.get_weights() for layer in layers}


def _inputs_of(
    layer: keras.Layer, model: keras.Model, batches: Sequence[Any], objective: Objective
) -> np.ndarray:
    # With the model's own output beside it, every input stays connected.
    probe = keras.Model(model.input, [layer.input, model.output])
    run = tf.function(lambda batch: probe(objective.inputs(batch, False))[0], autograph=False)
    return np.concatenate([run(batch) for batch in batches])


def box_model(run: Run, network: keras.Model, scoring: str, provenance: dict[str, Any]) -> BoxModel:
    """`network` as the run will save it: with scores in place of logits, and its class names."""
    model = with_box_info(network, scoring, run.class_names, provenance)
    return BoxModel(run.plan.folder.location, model, Classes.named(run.class_names), provenance)


def finish_boxes(run: Run, source: BoxSource, finder: BoxFinder, history: History) -> RunResult:
    """Saves and tests the one model of `finder`."""

    def test(examples: Sequence[Example], seen: SeenPhotos, folder: Path) -> Report:
        items = source.read(examples)
        return score_boxes(
            finder, source, items, len(examples), TEST, folder, seen=seen, held_out=True
        )

    return finish(run, finder.models[0].model, history, test)
