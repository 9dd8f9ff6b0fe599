"""What every job that starts from a pretrained network shares."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_deepconv import strategies
from keras_deepconv._util.files import Location
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.applications import assemble
from keras_deepconv.data.feeding.feeds import LabelledPhotos, OrderedFeed
from keras_deepconv.data.source import TRAIN, VALIDATION, Source
from keras_deepconv.detection.training.networks import NEW_LAYERS
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.labels import Classes
from keras_deepconv.layers import Standardization
from keras_deepconv.models import saved
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.loading import StartingPoint, starting_point
from keras_deepconv.networks import registry
from keras_deepconv.networks.blocks import CLASSIFIER_NAME
from keras_deepconv.networks.googlenet import STAGE_SCALERS
from keras_deepconv.training import fitting
from keras_deepconv.training.linear_head import Labelled, fit_linear_head
from keras_deepconv.training.recipes import Recipe, find_recipe
from keras_deepconv.training.runs import Run

MODES = ("head", "upper", "all")
_HEAD = ("fc", "aux", CLASSIFIER_NAME, NEW_LAYERS)
_TRAINED = {"head": _HEAD, "upper": ("inception_4", "inception_5", "block5", *_HEAD), "all": ("",)}
_MOST_FEATURES = 2**28  # Numbers held for the head: 1 GB, or 65,000 photos of VGG's.

# How much stage 4 counts beside stage 5. Classes like ImageNet's need little of it.
_STAGE_4_WEIGHTS = (1.0, 0.4, 0.15)

LayerValues = dict[str, list[np.ndarray]]


class Transfer:
    """A pretrained network, with the recipe and the devices that will teach it new data.

    Attributes:
        measured: Weights, by layer, that were worked out from the data before training.
    """

    def __init__(
        self, choice: ModelChoice, recipe: Recipe | Location, settings: dict[str, Any]
    ) -> None:
        self._choice = choice
        self.recipe, self.options = fitting.split_settings(find_recipe(recipe), settings)
        self.strategy = strategies.open_strategy(self.options.strategy)
        self.measured: LayerValues = {}

    @functools.cached_property
    def start(self) -> StartingPoint:
        """Read late, so that a mistake in another argument does not cost a download."""
        return starting_point(self._choice)

    def open_run(
        self, output_dir: Location, source: Source, keeps_side: bool = False, **described: Any
    ) -> Run:
        """With `keeps_side`, a network from an earlier run keeps that run's input size."""
        self.network = registry.network_name(self.start.architecture)
        self.recipe = fitting.suited_to(self.recipe, self.start.architecture, described["command"])
        if keeps_side and self.start.side:
            self.recipe = self.recipe.replace(image_size=self.start.side)
        origin = {"model": self.network, "weights": str(self._choice.weights or self._choice.name)}
        settings = described | origin | self.recipe.settings()
        self.run = Run(output_dir, source, settings, self.options)
        return self.run

    def begin(self) -> bool:
        """Claims the run's folder, and returns whether it starts without a checkpoint."""
        photos = len(self.run.photos(TRAIN).examples)
        self.recipe = fitting.fit_batch_size(self.recipe, photos, self.options, self.strategy)
        is_fresh = not self.run.folder.has("checkpoints/checkpoint")
        self.run.begin(self.strategy, batch_size=self.recipe.batch_size)
        return is_fresh

    def classifier(self, side: int, reads_stages: bool = False) -> keras.Model:
        """The pretrained network, with a new last layer that returns logits."""
        architecture = self.start.architecture
        top = fitting.top_for(self.recipe, len(self.run.class_names))
        top = dataclasses.replace(top, reads_stages=reads_stages)
        request = registry.Request(architecture.family)
        return assemble.with_checkpoint(
            assemble.checked_input(request, top, None, (side, side, 3)),
            architecture,
            top,
            self.start.checkpoint,
            new_head=True,
            name=self.network.replace("-", "_"),
        )

    def prepared(self, model: keras.Model, mode: str) -> keras.Model:
        """`model` with its `measured` weights, and only the layers of `mode` left to train."""
        for name, values in self.measured.items():
            model.get_layer(name).set_weights(values)
        for layer in model.layers:
            # Batch statistics of a small new data set would undo what was measured.
            is_fixed = isinstance(layer, keras.layers.BatchNormalization)
            is_frozen = is_fixed or not layer.name.startswith(_TRAINED[mode])
            layer.trainable = not (is_frozen and layer.weights)
        return model

    def fit_last_layer(
        self, model: keras.Model, feed_of: Callable[[LabelledPhotos, int], OrderedFeed]
    ) -> None:
        """Measures the best last layer for the frozen network's features."""
        graph = saved.pixel_graph(model, model.name)
        last = graph.maker(graph.activation_of(CLASSIFIER_NAME))
        runtime = KerasRuntime(
            saved.LabelledModel("", graph.up_to(last.inputs[0]), Classes((), ()))
        )
        width, count = last.layer.kernel.shape

        def features(split: str) -> Labelled:
            photos = _at_most(self.run.photos(split), max(_MOST_FEATURES // width // count, 1))
            feed = feed_of(photos, runtime.batch_size)
            vectors, labels = [np.zeros((0, width), np.float32)], [np.zeros(0, np.int32)]
            with progress_bar(None, f"Features ({split})", len(feed)) as bar:
                for batch in feed.batches():
                    if (is_real := batch["labels"] >= 0).any():
                        vectors.append(runtime.run_crops(batch["images"][is_real]))
                        labels.append(batch["labels"][is_real])
                    bar.update(int(is_real.sum()))
            return np.concatenate(vectors), np.concatenate(labels)

        sets = features(TRAIN), features(VALIDATION)
        if len(set(sets[0][1])) < count:  # A localiser's class may only ever share its photos.
            return
        scalers = [layer for layer in model.layers if layer.name in STAGE_SCALERS.values()]
        scalers.sort(key=lambda layer: layer.name)
        best = None
        for weight in _STAGE_4_WEIGHTS if scalers else (1.0,):
            scaled = _scale_stages(scalers, weight, *sets) if scalers else sets
            head = fit_linear_head(*scaled, self.recipe.balance_classes)
            if best is not None and head.validation_loss >= best.validation_loss:
                break
            best = head
            self.measured |= {layer.name: layer.get_weights() for layer in scalers}
            self.measured[CLASSIFIER_NAME] = [head.kernel, head.bias]

    def provenance(self, **facts: Any) -> dict[str, Any]:
        scale = fitting.validation_scale(self.recipe)
        return self.start.provenance | {"recipe": self.recipe.name, "scale": scale} | facts


def _scale_stages(
    scalers: list[Standardization], weight: float, training: Labelled, validation: Labelled
) -> tuple[Labelled, Labelled]:
    """Measures each stage's scaler, and returns the features as they then come out."""
    widths = [layer.mean.shape[0] for layer in scalers]
    spreads = np.array([weight if layer.name.startswith("stage_4") else 1 for layer in scalers])
    # Together as long as 5b's vector alone would be, so that one learning rate suits both heads.
    spreads = spreads * np.sqrt(widths[-1] / np.dot(widths, spreads**2))
    parts = np.split(training[0], np.cumsum(widths)[:-1], 1)
    for layer, part, spread in zip(scalers, parts, spreads, strict=True):
        layer.measure(part, spread)
    mean = np.concatenate([layer.mean.numpy() for layer in scalers])
    scale = np.repeat([layer.scale.numpy() for layer in scalers], widths)
    first, second = (
        ((features - mean) * scale, labels) for features, labels in (training, validation)
    )
    return first, second


def _at_most(photos: LabelledPhotos, per_class: int) -> LabelledPhotos:
    room: dict[str, int] = {example.label: per_class for example in photos.examples}
    kept = set()
    for example in sorted(photos.examples, key=lambda example: example.digest[::-1]):
        if room[example.label]:
            room[example.label] -= 1
            kept.add(example.name)
    examples = [example for example in photos.examples if example.name in kept]
    return LabelledPhotos(photos.source, examples, photos.indices)
