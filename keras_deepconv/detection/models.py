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

from keras_deepconv._util.digests import digest_of_arrays
from keras_deepconv.errors import UsageError
from keras_deepconv.labels import Classes
from keras_deepconv.layers import RegionPooling, ScoredBoxes
from keras_deepconv.models import saved
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.class_names import renamed
from keras_deepconv.models.loading import load_keras
from keras_deepconv.passes.graph import Graph

_CONVENTION = "caffe"  # Every box model is grown from one of our builders.


@dataclass(frozen=True)
class BoxModel:
    """A localiser or a detector, with its classes and provenance."""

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

    def digest(self) -> str:
        return digest_of_arrays(self.model.get_weights())

    def on_pictures(self) -> Graph:
        """The whole model on RGB pixels; of a fast detector, the part that runs per photo."""
        if self.pooling is None:
            return saved.pixel_graph(self.model, self.name, preprocessing=_CONVENTION)
        maps = keras.Model(self.model.inputs[0], self.pooling.input[0])
        trunk = saved.pixel_graph(maps, self.name, preprocessing=_CONVENTION)
        return dataclasses.replace(trunk, input_shape=(self.side, self.side, 3))

    def on_pooled_regions(self) -> Graph:
        """The part of a fast detector that runs once for each region."""
        assert self.pooling is not None
        return Graph.of(keras.Model(self.pooling.output, self.model.output))


def with_box_info(
    model: keras.Model, scoring: str, class_names: Sequence[str], provenance: dict[str, Any]
) -> keras.Model:
    """The model that a run saves: `model` with scores in place of logits, and its class names."""
    answers = ScoredBoxes(scoring, name="scored_boxes")(model.layers[-1].input)
    return saved.ending_in_info(model, answers, class_names, provenance)


def load_box_model(choice: ModelChoice, task: str) -> BoxModel:
    """Opens a model of the kind `task`, under the class names that the user gave, if any."""
    model, provenance = load_keras(choice, task)
    if choice.preprocessing not in (None, _CONVENTION):
        raise UsageError(f"{choice.name} stores what input it takes; drop `preprocessing`.")
    stored = Classes.named(saved.read_info(model)[0] or ())
    classes, provenance = renamed(stored, provenance, choice.class_names, choice.name)
    return BoxModel(choice.name, model, classes, provenance)
