"""Copies a user's layers into a new, flat model, so that training leaves their model alone."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import keras
from keras import layers

from keras_deepconv.errors import UsageError, first_line
from keras_deepconv.models.conventions import UserFunction, agree, conversion_layers
from keras_deepconv.passes.copying import copy_layer
from keras_deepconv.passes.graph import INPUT, Graph, Step, has_kernel

_SAVED_MODEL_NAMES = ("probabilities", "model_info")


class Copier:
    """Builds one new model, a graph at a time. Steps that graphs share are copied once.

    Args:
        model_name: What to call the user's model in messages.
        conversion: Layers to put in front of the user's.
        reserved: Names that the caller will give to layers of its own.
        is_trained: Given a step, whether its weights are trained. None keeps the user's choice.
    """

    def __init__(
        self,
        model_name: str,
        input_shape: tuple,
        conversion: Sequence[keras.Layer],
        reserved: Collection[str],
        is_trained: Callable[[Step], bool] | None = None,
    ) -> None:
        self._model_name, self._is_trained = model_name, is_trained
        self._input = x = keras.Input(input_shape)
        self._names = {*reserved, *_SAVED_MODEL_NAMES, x.name}
        for layer in conversion:
            name = self._free_name("input_conversion")
            x = copy_layer(layer, x.shape[1:], name=name, trainable=False)(x)
        self._tensors: dict[int, Any] = {INPUT: x}
        self._copies: dict[int, Any] = {}
        self._before_any_kernel = {INPUT}

    def add(self, graph: Graph) -> Any:
        """Copies the steps of `graph` that are still missing, and returns its output."""
        for step in graph.needed_for([graph.output], known=self._tensors):
            is_in_front = self._before_any_kernel.issuperset(step.inputs)
            if is_in_front and not has_kernel(step.layer):
                self._before_any_kernel.add(step.output)
            self._tensors[step.output] = self._apply(step, [self._tensors[i] for i in step.inputs])
        return self._tensors[graph.output]

    def vector_of(self, graph: Graph) -> Any:
        """The output of `graph` as a vector. A feature map is averaged over its positions."""
        x = self.add(graph)
        if len(x.shape) == 2:
            return x
        kind = layers.GlobalAveragePooling2D if len(x.shape) == 4 else layers.Flatten
        return kind(name=self._free_name("pooled_features"))(x)

    def model(self, outputs: Mapping[str, Any], name: str) -> keras.Model:
        first, *others = outputs.values()
        return keras.Model(self._input, dict(outputs) if others else first, name=name)

    def _apply(self, step: Step, inputs: list[Any]) -> Any:
        layer, weights = step.layer, getattr(step.layer, "weights", [])
        key = id(weights[0] if weights else layer)
        if key in self._copies:  # The layer is called more than once.
            return replace(step, layer=self._copies[key]).connect(inputs)
        is_in_front = step.output in self._before_any_kernel
        if isinstance(layer, layers.Lambda) and is_in_front and len(inputs) == 1:
            return self._as_colour_conversion(layer, inputs[0])
        copy = self._copies[key] = self._blank_copy(layer, keeps_precision=is_in_front)
        try:
            output = replace(step, layer=copy).connect(inputs)
            for new, old in zip(getattr(copy, "weights", []), weights, strict=True):
                new.assign(old.numpy())
                new.trainable = old.trainable
        except ValueError as error:
            side = self._input.shape[1]
            raise UsageError(
                f"Layer {layer.name!r} of {self._model_name} does not fit an `image_size` of "
                f"{side} ({first_line(error)}). Drop `image_size`, or build the model at that size."
            ) from error
        if isinstance(copy, layers.Normalization):
            copy.finalize_state()  # It computes with constants that it derives from its weights.
        if weights and self._is_trained is not None:
            copy.trainable = not is_in_front and self._is_trained(step)
        elif step.never_trains and isinstance(copy, layers.BatchNormalization):
            copy.trainable = False  # This stops its statistics, while its scale and offset go on.
            for new, old in zip(copy.weights, weights, strict=True):
                new.trainable = old.trainable
        return output

    def _blank_copy(self, layer: Any, keeps_precision: bool) -> Any:
        """Goes the way of a saved file, so that a layer which could not be loaded fails now."""
        if isinstance(layer, layers.SpectralNormalization):
            raise self._refusal(layer, "changes its kernel in the forward pass", "Remove it")
        if isinstance(layer, layers.Lambda):
            raise self._refusal(layer, "is a Lambda", "Write it as a registered subclass of Layer")
        name = self._free_name(layer.name)
        try:
            stored = keras.saving.serialize_keras_object(layer)
            stored.pop("build_config", None)
            if "name" in stored["config"]:
                stored["config"]["name"] = name
            if not keeps_precision:
                stored["config"].pop("dtype", None)  # The run's precision applies.
            copy = keras.saving.deserialize_keras_object(stored, safe_mode=True)
        except Exception as error:  # A user's layer can fail in any way.
            raise self._refusal(
                layer,
                f"could not be loaded from the saved model ({first_line(error)})",
                "Decorate your own classes and functions with "
                "`@keras.saving.register_keras_serializable()`, and give each class a `get_config`",
            ) from error
        copy.name = name
        return copy

    def _as_colour_conversion(self, function: layers.Lambda, x: Any) -> Any:
        """`Lambda(preprocess_input)` as ordinary layers, since loading a model never runs code."""
        side, channels = x.shape[1], x.shape[-1]
        equal: list[Any] = []
        if len(x.shape) == 4 and channels == 3 and function.output.shape[-1] == 3:
            is_caffe = agree(function, "caffe", side)
            equal = conversion_layers("caffe" if is_caffe else function, side, channels)
        if not equal or isinstance(equal[0], UserFunction):
            raise self._refusal(
                function, "is a Lambda", "Write it as a registered subclass of Layer"
            )
        for layer in equal:
            layer.name, layer.trainable = self._free_name(function.name), False
            x = layer(x)
        return x

    def _free_name(self, wanted: str) -> str:
        """Nested models may use the same names, so the second "x" becomes "x.2"."""
        name, count = wanted, 1
        while name in self._names:
            count += 1
            name = f"{wanted}.{count}"
        self._names.add(name)
        return name

    def _refusal(self, layer: Any, problem: str, remedy: str) -> UsageError:
        return UsageError(
            f"{self._model_name} cannot be trained here, because its layer {layer.name!r} "
            f"{problem}. {remedy}."
        )
