"""Localisers and detectors as runs save them.

Each returns, for every window and class, (centre x, centre y, width, height, score), with the box
in fractions of the window. A fast detector takes a photo and its windows; the others take each
window as a picture of its own.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras

from keras_deepconv.labels import Classes
from keras_deepconv.layers import RegionPooling, ScoredBoxes
from keras_deepconv.models import saved
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.loading import load_keras
from keras_deepconv.passes.graph import Graph


@dataclass(frozen=True)
class BoxModel:
    name: str
    model: keras.Model
    classes: Classes
    provenance: dict[str, Any]

    @property
    def side(self) -> int:
        """A window's side; for a fast detector, the photo's long side."""
        return self.provenance["side"]

    @property
    def scale(self) -> int:
        return self.provenance["scale"]

    @property
    def pooling(self) -> RegionPooling | None:
        return next((x for x in self.model.layers if isinstance(x, RegionPooling)), None)

    def on_pictures(self) -> Graph:
        """The whole model on RGB pixels; of a fast detector, the part that runs once a photo."""
        if self.pooling is None:
            return saved.pixel_graph(self.model, self.name)
        trunk = saved.pixel_graph(keras.Model(self.model.inputs[0], self.pooling.input[0]), "")
        return dataclasses.replace(trunk, input_shape=(self.side, self.side, 3))

    def on_pooled_regions(self) -> Graph:
        assert self.pooling is not None
        return Graph.of(keras.Model(self.pooling.output, self.model.output))


def with_box_info(
    model: keras.Model, scoring: str, class_names: Sequence[str], provenance: dict[str, Any]
) -> keras.Model:
    """The model that a run saves: `model` with scores in place of logits, and its class names."""
    answers = ScoredBoxes(scoring, name="scored_boxes")(model.layers[-1].input)
    return saved.ending_in_info(model, answers, class_names, provenance)


def load_box_model(choice: ModelChoice, task: str) -> BoxModel:
    model, provenance = load_keras(choice, task)
    return BoxModel(choice.name, model, Classes.named(saved.read_info(model)[0] or ()), provenance)
