"""A user's own Keras model as the start of a run."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.progress import log
from keras_deepconv.errors import UsageError, some_of
from keras_deepconv.layers import Standardization
from keras_deepconv.models import pixels, saved
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.models.conventions import UserFunction, conversion_layers
from keras_deepconv.models.identity import digest_of_graph, is_untrained, learnt_variables
from keras_deepconv.models.known_inputs import choose_convention
from keras_deepconv.models.loading import INHERITED, load_keras
from keras_deepconv.networks.blocks import CLASSIFIER_NAME, ConvStyle, Top, classifier, dropout
from keras_deepconv.networks.family import FeatureTap
from keras_deepconv.passes.features import joined
from keras_deepconv.passes.graph import Graph, Step, has_kernel
from keras_deepconv.passes.heads import ends_in_scores, logits
from keras_deepconv.passes.probing import probe_inputs, run_on_array
from keras_deepconv.training import suitability
from keras_deepconv.training.objectives import MAIN_HEAD, Interface
from keras_deepconv.training.plan import Plan
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import START_DIGEST
from keras_deepconv.training.starts.anatomy import anatomy_of
from keras_deepconv.training.starts.copying import Copier
from keras_deepconv.training.starts.outputs import heads_of
from keras_deepconv.training.starts.start import Start

_DROPOUT_NAME, _JOINED_NAME = "head_dropout", "stages"


class OwnModel(Start):
    """Any Functional or Sequential classifier or backbone. Every run trains a copy of it."""

    is_users = True

    def __init__(self, choice: ModelChoice) -> None:
        model, provenance = load_keras(choice)
        self._name, self._model_name = choice.name, model.name
        heads, self._loss_weights = heads_of(model, choice.name)
        shape = pixels.square_shape(model, choice.name)
        self._side = shape[0] if heads[MAIN_HEAD].input_shape[0] else None
        self._heads = {h: dataclasses.replace(g, input_shape=shape) for h, g in heads.items()}
        main = self._heads[MAIN_HEAD].for_inference()
        self._has_top, self.is_untrained = ends_in_scores(main), is_untrained(main)

        convention = choose_convention(
            main, choice.name, choice.preprocessing, saved.stored_facts(model), to_train=True
        )
        # The trained model takes what the user's model takes, wherever that has a name.
        self._conversion: list[keras.Layer] = []
        if callable(convention) or shape[2] != 3:
            self._conversion = conversion_layers(convention, shape[0], shape[2])
            convention = "rgb"
        if any(isinstance(layer, UserFunction) for layer in self._conversion):
            raise UsageError(
                "This `preprocessing` function does more than scale and shift colours, so it "
                'cannot be saved with the model. Make it a layer, and pass `preprocessing="rgb"`.'
            )
        self._convention = convention
        self.class_names = saved.read_info(model)[0]
        self.provenance = {
            k: provenance[k] for k in INHERITED if k in provenance and k != "network"
        }
        self.provenance |= {"preprocessing": convention}
        self.provenance.setdefault("weights", f"the Keras model {model.name}")

    def settings(self) -> dict[str, Any]:
        """Random initial weights are left out, so that a program can build its model anew."""
        graphs = self._heads.values()
        roles = [
            [tuple(v.shape), v.trainable, _config_of(v.regularizer), _config_of(v.constraint)]
            for graph in graphs
            for v in graph.variables
        ]
        digests = [digest_of_graph(graph, learnt_variables(graph)) for graph in graphs]
        conversion = [[type(x).__name__, getattr(x, "scale", None)] for x in self._conversion]
        return {
            "model": "a Keras model",
            "weights": self._name,
            "preprocessing": self._convention,
            START_DIGEST: digest_of_values(digests, roles, self._loss_weights, conversion),
        }

    def suited(self, plan: Plan, recipe: Recipe) -> Recipe:
        plan.refuse_unused(["initializer", "batch_norm"], "on a model that is already built")
        if recipe.augmentation.color == "none":
            plan.refuse_unused(["color_statistics"], "on your own model with color='none'")
        suitability.require_consistent(plan, recipe)
        if self._side and plan.is_open("image_size"):
            recipe = recipe.replace(image_size=self._side)
        if not self._loss_weights:
            plan.refuse_unused(["auxiliary_weight"], "on a model without auxiliary outputs")
        elif "auxiliary_weight" in plan.passed or plan.inherited.get("auxiliary_weight"):
            self._loss_weights = dict.fromkeys(self._loss_weights, recipe.auxiliary_weight)
            return recipe
        return recipe.replace(auxiliary_weight=0.0)  # The model's own weights apply.

    def interface(self, recipe: Recipe) -> Interface:
        weights = {head: weight for head, weight in self._loss_weights.items() if weight}
        return Interface(self._convention, weights)

    def feature_taps(self, recipe: Recipe) -> Sequence[FeatureTap]:
        taps = anatomy_of(self._features(self._sized(recipe)[MAIN_HEAD])).taps
        return [FeatureTap(_tap_name(n), is_lower) for n, is_lower in enumerate(taps.values())]

    def with_new_head(
        self, recipe: Recipe, classes: int, uses_taps: bool, mode: str
    ) -> keras.Model:
        features = {head: self._features(graph) for head, graph in self._sized(recipe).items()}
        anatomy = anatomy_of(features[MAIN_HEAD])

        def is_trained(step: Step) -> bool:
            # The batch statistics of a small new data set would undo the fitted last layer.
            is_batch_norm = isinstance(step.layer, layers.BatchNormalization)
            if mode == "head" or (is_batch_norm and not self.is_untrained):
                return False
            return mode == "all" or step.output not in anatomy.lower

        tapped = list(anatomy.taps) if uses_taps else []
        last_names = {h: CLASSIFIER_NAME if h == MAIN_HEAD else f"{h}_logits" for h in features}
        reserved = [*last_names.values(), *map(_tap_name, range(len(tapped)))]
        copier = self._copier(recipe, reserved, is_trained)
        vectors = {head: copier.vector_of(graph) for head, graph in features.items()}
        if tapped:
            vectors[MAIN_HEAD] = _joined_taps(
                [copier.vector_of(features[MAIN_HEAD].up_to(tensor)) for tensor in tapped]
            )
        vectors[MAIN_HEAD] = dropout(vectors[MAIN_HEAD], recipe.dropout, _DROPOUT_NAME)
        outputs = {head: _last_layer(x, classes, last_names[head]) for head, x in vectors.items()}
        return copier.model(outputs, self._model_name)

    def require_classes(self, plan: Plan, class_names: Sequence[str], is_multi_label: bool) -> None:
        """For `as_given`: refuses a top that does not fit the data."""
        if not self._has_top:
            log.info("%s has no top, so it gets one for %d classes.", self._name, len(class_names))
            return
        plan.refuse_unused(["dropout"], "on a model that has its own top")
        advice = "`finetune` gives it a new last layer."
        if self.class_names not in (None, list(class_names)):
            raise UsageError(
                f"{self._name} has the classes {some_of(self.class_names or ())}, and the data has "
                f"{some_of(class_names)}. {advice}"
            )
        for graph in self._heads.values():
            count = graph.shapes()[graph.output][-1]
            if len(class_names) != (2 if count == 1 and not is_multi_label else count):
                raise UsageError(
                    f"{self._name} has {count} output(s), and the data has {len(class_names)} "
                    f"classes. Build it for {len(class_names)}; or {advice}"
                )

    def as_given(self, recipe: Recipe, classes: int) -> keras.Model:
        """A copy that returns logits, with the user's own weights and frozen layers."""
        copier = self._copier(recipe, [] if self._has_top else [CLASSIFIER_NAME])
        outputs = {}
        for head, graph in self._sized(recipe).items():
            if head == MAIN_HEAD and not self._has_top:
                vector = dropout(copier.vector_of(graph), recipe.dropout, _DROPOUT_NAME)
                outputs[head] = _last_layer(vector, classes, CLASSIFIER_NAME)
            else:
                outputs[head] = copier.add(_class_logits(graph))
        return copier.model(outputs, self._model_name)

    def _sized(self, recipe: Recipe) -> dict[str, Graph]:
        """The graph of each output that is trained, on the run's input."""
        shape = (recipe.image_size, recipe.image_size, self._heads[MAIN_HEAD].input_shape[2])
        used = (MAIN_HEAD, *self.interface(recipe).auxiliary_weights)
        graphs = {head: dataclasses.replace(self._heads[head], input_shape=shape) for head in used}
        if self._side not in (None, recipe.image_size):
            self._require_size(graphs[MAIN_HEAD])
        return graphs

    def _require_size(self, graph: Graph) -> None:
        try:
            run_on_array(graph, probe_inputs(graph)[:1])
        except (ValueError, tf.errors.OpError) as error:
            raise UsageError(
                f"{self._name} takes a side of {self._side}, and its layers do not fit an "
                f"`image_size` of {graph.input_shape[0]}. Drop that, or build it at that size."
            ) from error

    def _copier(
        self,
        recipe: Recipe,
        reserved: Sequence[str],
        is_trained: Callable[[Step], bool] | None = None,
    ) -> Copier:
        shape = (recipe.image_size, recipe.image_size, 3)
        names = [*reserved, _DROPOUT_NAME, _JOINED_NAME]
        return Copier(self._name, shape, self._conversion, names, is_trained)

    def _features(self, graph: Graph) -> Graph:
        """`graph` without its last layer, and the dropout before it. A backbone stays whole."""
        if graph.output == self._heads[MAIN_HEAD].output and not self._has_top:
            return graph
        scores = logits(graph)
        last = next(step for step in reversed(scores.steps) if has_kernel(step.layer))
        graph = graph.up_to(last.inputs[0])
        while graph.steps and type(graph.steps[-1].layer) is layers.Dropout:
            graph = graph.up_to(graph.steps[-1].inputs[0])
        return graph


def _class_logits(graph: Graph) -> Graph:
    """One logit for each class. Opposite halves of a binary model's one logit give its loss."""
    scores = logits(graph)
    if scores.shapes()[scores.output] != (1,):
        return scores
    return joined([scores.then(layers.Rescaling(factor)) for factor in (-0.5, 0.5)])


def _joined_taps(vectors: Sequence[Any]) -> Any:
    scaled = [Standardization(name=_tap_name(number))(x) for number, x in enumerate(vectors)]
    return layers.Concatenate(name=_JOINED_NAME)(scaled)


def _last_layer(vector: Any, classes: int, name: str) -> Any:
    return classifier(vector, Top(classes, None), ConvStyle(False), name)


def _tap_name(number: int) -> str:
    return f"feature_tap_{number}"


def _config_of(value: Any) -> Any:
    return value.get_config() if hasattr(value, "get_config") else value is not None
