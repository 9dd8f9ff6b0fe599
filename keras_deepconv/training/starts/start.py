"""What `finetune` needs of the model that it begins from."""

import abc
from collections.abc import Sequence
from typing import Any

import keras

from keras_deepconv.networks.family import FeatureTap
from keras_deepconv.training.objectives import Interface
from keras_deepconv.training.plan import Plan
from keras_deepconv.training.recipes import Recipe


class Start(abc.ABC):
    """A pretrained model.

    Attributes:
        class_names: The classes that it knows, if it stores their names.
        provenance: What the trained model will say about where it came from.
        is_users: Whether it is a user's own model, and not one of our networks.
        is_untrained: Whether it is known to have random weights, and so no pretrained features.
    """

    class_names: Sequence[str] | None
    provenance: dict[str, Any]
    is_users: bool
    is_untrained = False

    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """The run's settings that identify this model, by its content."""

    @abc.abstractmethod
    def suited(self, plan: Plan, recipe: Recipe) -> Recipe:
        """`recipe` as it applies to this model. Settings that would have no effect are refused."""

    @abc.abstractmethod
    def feature_taps(self, recipe: Recipe) -> Sequence[FeatureTap]:
        """The inner features that a new last layer can read, in the order of joining."""

    @abc.abstractmethod
    def interface(self, recipe: Recipe) -> Interface:
        """What the models that this builds take and return."""

    @abc.abstractmethod
    def with_new_head(
        self, recipe: Recipe, classes: int, uses_taps: bool, mode: str
    ) -> keras.Model:
        """A new model that returns logits from a layer called "predictions", frozen for `mode`."""
