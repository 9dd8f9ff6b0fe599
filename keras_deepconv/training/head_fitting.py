"""Fits a new last layer to the features of a frozen network, which are computed once."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np

from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.feeding.feeds import LabelledPhotos, OrderedFeed, Rows
from keras_deepconv.data.source import TRAIN, VALIDATION
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.labels import Classes
from keras_deepconv.models import saved
from keras_deepconv.networks.blocks import CLASSIFIER_NAME
from keras_deepconv.networks.family import FeatureTap
from keras_deepconv.training.linear_head import Labelled, fit_linear_head
from keras_deepconv.training.pretrained import LayerValues
from keras_deepconv.training.runs import Run

_MOST_FEATURES = 2**28  # Numbers held for the head: 1 GB, or 65,000 photos of VGG's.
# How much the lower taps count beside the others. Classes like ImageNet's need little of them.
_LOWER_TAP_WEIGHTS = (1.0, 0.4, 0.15)


def fit_last_layer(
    run: Run,
    model: keras.Model,
    rows: Rows,
    balance_classes: bool,
    taps: Sequence[FeatureTap] = (),
    convention: str = "caffe",
) -> LayerValues:
    """The weights of the best last layer for `model`, and of the `taps` that it reads.

    Args:
        rows: How a photo becomes the picture that `model` sees, and its label.
        convention: The input convention of `model`.
    """
    graph = saved.pixel_graph(model, model.name, preprocessing=convention)
    last = graph.maker(graph.activation_of(CLASSIFIER_NAME))
    width, classes = last.layer.kernel.shape
    runtime = KerasRuntime(saved.LabelledModel("", graph.up_to(last.inputs[0]), Classes((), ())))
    batch_size = run.plan.passed.get("batch_size", runtime.batch_size)

    def features_of(split: str) -> Labelled:
        photos = _sample_evenly(run.photos(split), _MOST_FEATURES // width)
        feed = OrderedFeed(photos, rows, min(batch_size, runtime.largest_batch))
        vectors, labels = [np.zeros((0, width), np.float32)], [_labels_in(feed.blank(0))]
        with progress_bar(None, f"Features ({split})", len(feed)) as bar:
            for batch in feed.batches():
                is_real = batch["labels"] >= 0
                if is_real.any():
                    vectors.append(runtime.run_crops(batch["images"][is_real]))
                    labels.append(_labels_in(batch)[is_real])
                bar.update(int(is_real.sum()))
        return Labelled(np.concatenate(vectors), np.concatenate(labels))

    training, validation = features_of(TRAIN), features_of(VALIDATION)
    if not taps:
        head = fit_linear_head(training, validation, classes, balance_classes)
        return {CLASSIFIER_NAME: [head.kernel, head.bias]}

    values: LayerValues = {}
    lowest_loss = np.inf
    for lower_weight in _LOWER_TAP_WEIGHTS:
        tap_values = _measure_taps(model, taps, lower_weight, training.features)
        scaled = [_through_taps(part, tap_values) for part in (training, validation)]
        head = fit_linear_head(scaled[0], scaled[1], classes, balance_classes)
        if values and head.validation_loss >= lowest_loss:
            break
        lowest_loss = head.validation_loss
        values = {**tap_values, CLASSIFIER_NAME: [head.kernel, head.bias]}
    return values


def _labels_in(batch: dict[str, np.ndarray]) -> np.ndarray:
    return batch.get("label_sets", batch["labels"])


def _measure_taps(
    model: keras.Model, taps: Sequence[FeatureTap], lower_weight: float, features: np.ndarray
) -> LayerValues:
    """Each tap's mean and scale, from the `features` that the unmeasured taps let through."""
    layers = [model.get_layer(tap.name) for tap in taps]
    widths = [layer.mean.shape[0] for layer in layers]
    spreads = np.array([lower_weight if tap.is_lower else 1 for tap in taps])
    # The joined vector gets the length of the last tap's alone, so one learning rate suits both.
    spreads = spreads * np.sqrt(widths[-1] / np.dot(widths, spreads**2))
    parts = np.split(features, np.cumsum(widths)[:-1], 1)
    for layer, part, spread in zip(layers, parts, spreads, strict=True):
        layer.measure(part, spread)
    return {layer.name: layer.get_weights() for layer in layers}


def _through_taps(examples: Labelled, tap_values: LayerValues) -> Labelled:
    means = np.concatenate([mean for mean, _ in tap_values.values()])
    scales = np.concatenate([np.full_like(mean, scale) for mean, scale in tap_values.values()])
    return Labelled((examples.features - means) * scales, examples.labels)


def _sample_evenly(photos: LabelledPhotos, most: int) -> LabelledPhotos:
    """About `most` of `photos` at the most, with the same limit for each label."""
    if len(photos.examples) <= most:
        return photos
    limit = max(most // len({example.label for example in photos.examples}), 1)
    taken: Counter[str] = Counter()
    kept = set()
    # A digest's first digits decided the split, so its last ones decide the order here.
    for example in sorted(photos.examples, key=lambda example: example.digest[::-1]):
        if taken[example.label] < limit:
            taken[example.label] += 1
            kept.add(example.name)
    return dataclasses.replace(photos, examples=[e for e in photos.examples if e.name in kept])
