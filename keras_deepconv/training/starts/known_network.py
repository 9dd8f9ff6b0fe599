"""One of our networks as the start of a run. Its `Family` says which layers play which role."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.loading import starting_point
from keras_deepconv.networks.auxiliary import AUXILIARY_HEADS
from keras_deepconv.networks.family import FeatureTap
from keras_deepconv.networks.registry import family_of
from keras_deepconv.training import pretrained, suitability
from keras_deepconv.training.objectives import Interface
from keras_deepconv.training.plan import Plan
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.starts.start import Start


def interface_of_our_networks(recipe: Recipe) -> Interface:
    heads = AUXILIARY_HEADS if recipe.auxiliary_weight else ()
    return Interface("caffe", dict.fromkeys(heads, recipe.auxiliary_weight))


class KnownNetwork(Start):
    is_users = False

    def __init__(self, choice: ModelChoice) -> None:
        self._choice, self._point = choice, starting_point(choice)
        self._family = family_of(self._point.architecture)
        self.class_names, self.provenance = self._point.class_names, self._point.provenance

    def settings(self) -> dict[str, Any]:
        return pretrained.describe_start(self._choice, self._point)

    def suited(self, plan: Plan, recipe: Recipe) -> Recipe:
        recipe = pretrained.with_earlier_size(plan, recipe, self._point)
        return suitability.suited_to_network(plan, recipe, self._family)

    def feature_taps(self, recipe: Recipe) -> Sequence[FeatureTap]:
        return self._family.feature_taps

    def interface(self, recipe: Recipe) -> Interface:
        return interface_of_our_networks(recipe)

    def with_new_head(
        self, recipe: Recipe, classes: int, uses_taps: bool, mode: str
    ) -> keras.Model:
        side = recipe.image_size
        model = pretrained.with_new_last_layer(self._point, recipe, classes, side, uses_taps)
        pretrained.freeze_for_mode(model, self._point, mode)
        return model
