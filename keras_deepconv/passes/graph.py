"""A Keras model as a flat list of steps, which is what the passes rewrite."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

from keras_deepconv.errors import UsageError, some_of
from keras_deepconv.layers import ModelInfo

INPUT = 0
# These exact types return their input during inference. A subclass, or RandomCrop, may not.
_IDLE_IN_INFERENCE = {
    layers.AlphaDropout,
    layers.Dropout,
    layers.GaussianDropout,
    layers.GaussianNoise,
    layers.Identity,
    layers.RandomBrightness,
    layers.RandomContrast,
    layers.RandomFlip,
    layers.RandomRotation,
    layers.RandomTranslation,
    layers.RandomZoom,
    layers.SpatialDropout2D,
    ModelInfo,
}
_ALWAYS_IDLE = {layers.Identity, ModelInfo}
_tensor_ids = itertools.count(1)


@dataclass(frozen=True)
class Step:
    """One call of `layer` on the tensors numbered `inputs`.

    Attributes:
        node: Keras's record of the call. It is kept only if the call has other arguments too.
        never_trains: Whether the model calls it with `training=False`, itself or in a nested model.
    """

    layer: Any
    inputs: tuple[int, ...]
    output: int = dataclasses.field(default_factory=lambda: next(_tensor_ids))
    node: Any = None
    never_trains: bool = False

    def apply(self, tensors: Sequence[Any]) -> Any:
        """The layer's output in inference mode."""
        args, kwargs = self._arguments(tensors)
        # A model that is built from symbolic tensors gets its mode when it is called.
        if isinstance(self.layer, keras.Layer) and not keras.backend.is_keras_tensor(tensors[0]):
            kwargs["training"] = False  # Keras's random layers assume True.
        return self.layer(*args, **kwargs)

    def connect(self, tensors: Sequence[keras.KerasTensor]) -> keras.KerasTensor:
        """Calls the layer on symbolic tensors, for a model that is going to be trained."""
        args, kwargs = self._arguments(tensors)
        kwargs.pop("training", None)
        if self.never_trains and not is_stock(self.layer):
            kwargs["training"] = False
        return self.layer(*args, **kwargs)

    def output_spec(self, specs: Sequence[keras.KerasTensor]) -> keras.KerasTensor:
        args, kwargs = self._arguments(specs)
        return self.layer.compute_output_spec(*args, **kwargs)

    def _arguments(self, tensors: Sequence[Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        if self.node is None:
            return [tensors[0] if len(tensors) == 1 else list(tensors)], {}
        given = dict(zip(map(id, self.node.input_tensors), tensors, strict=True))
        args, kwargs = self.node.arguments.fill_in(given)
        if "training" in kwargs:
            return args, dict(kwargs, training=False)
        return args, dict(kwargs)


@dataclass(frozen=True)
class Graph:
    """Steps in running order. Nested models are opened; dropout and augmentation are left out."""

    steps: tuple[Step, ...]
    output: int
    input_shape: tuple

    @classmethod
    def of(cls, model: keras.Model) -> "Graph":
        """Traces a model with one input. Of GoogLeNet's three heads, it keeps the main one."""
        return main_output(cls.of_each_output(model), model.name)

    @classmethod
    def of_each_output(cls, model: keras.Model, for_training: bool = False) -> Any:
        """A graph in the place of each of the model's outputs. The graphs share their steps.

        Args:
            for_training: Whether to keep dropout and augmentation.
        """
        if not can_open(model):
            raise UsageError(
                f"This needs the layers of {model.name}, so it must be a built Functional or "
                "Sequential model with no `call` or `predict_step` of its own."
            )
        if len(model.inputs) != 1:
            raise UsageError(f"{model.name} must take one batch of images, and nothing else.")
        steps: list[Step] = []
        outputs = _trace(
            model, [INPUT], steps, _ALWAYS_IDLE if for_training else _IDLE_IN_INFERENCE
        )
        whole = cls(tuple(steps), INPUT, tuple(model.inputs[0].shape[1:]))
        return keras.tree.map_structure(whole.up_to, outputs)

    def for_inference(self) -> "Graph":
        """A graph that was traced for training, without its dropout and augmentation."""
        graph = self
        for step in self.steps:
            if type(step.layer) in _IDLE_IN_INFERENCE and len(step.inputs) == 1:
                (source,) = graph.maker(step.output).inputs
                steps = tuple(_reading(one, step.output, source) for one in graph.steps)
                output = source if graph.output == step.output else graph.output
                graph = Graph(steps, output, graph.input_shape)
        return graph.up_to(graph.output)

    def run(
        self, x: Any, wanted: Sequence[int] | None = None, given: Mapping[int, Any] | None = None
    ) -> Any:
        """The output for `x`, or the `wanted` tensors. Those `given` are not computed."""
        tensors = {INPUT: x, **(given or {})}
        for step in self.needed_for(wanted or [self.output], known=tensors):
            tensors[step.output] = step.apply([tensors[i] for i in step.inputs])
        return tensors[self.output] if wanted is None else [tensors[i] for i in wanted]

    def shapes(self) -> dict[int, tuple]:
        """Every tensor's shape, without the batch."""
        specs = {INPUT: keras.KerasTensor((None, *self.input_shape))}
        for step in self.steps:
            specs[step.output] = step.output_spec([specs[i] for i in step.inputs])
        return {tensor: tuple(spec.shape[1:]) for tensor, spec in specs.items()}

    def to_model(self, name: str | None = None) -> keras.Model:
        inputs = keras.Input(self.input_shape)
        return keras.Model(inputs, self.run(inputs), name=name)

    def needed_for(self, tensors: Iterable[int], known: Container[int] = ()) -> list[Step]:
        needed, kept = set(tensors), []
        for step in reversed(self.steps):
            if step.output in needed and step.output not in known:
                needed.update(step.inputs)
                kept.append(step)
        return kept[::-1]

    def up_to(self, tensor: int) -> "Graph":
        return Graph(tuple(self.needed_for([tensor])), tensor, self.input_shape)

    def with_steps(self, steps: Iterable[Step]) -> "Graph":
        return Graph(tuple(steps), self.output, self.input_shape).up_to(self.output)

    def before(self, layer: keras.Layer, input_shape: tuple[int | None, ...]) -> "Graph":
        """This graph with `layer` put in front of it."""
        first = Step(layer, (INPUT,))
        moved = [_reading(step, INPUT, first.output) for step in self.steps]
        output = first.output if self.output == INPUT else self.output
        return Graph((first, *moved), output, input_shape)

    def then(self, layer: keras.Layer) -> "Graph":
        last = Step(layer, (self.output,))
        return Graph((*self.steps, last), last.output, self.input_shape)

    def readers(self, tensor: int) -> list[Step]:
        return [step for step in self.steps if tensor in step.inputs]

    def only_reader(self, tensor: int) -> Step | None:
        """The one step that uses `tensor`, unless anything else needs it too."""
        readers = self.readers(tensor)
        return readers[0] if len(readers) == 1 and tensor != self.output else None

    def cut_points(self) -> list[int]:
        """The tensors that every path passes through, such as each residual block's output."""
        last_read = {tensor: n for n, step in enumerate(self.steps) for tensor in step.inputs}
        cuts, needed_until = [INPUT], last_read.get(INPUT, 0)
        for index, step in enumerate(self.steps):
            if needed_until <= index:
                cuts.append(step.output)
            needed_until = max(needed_until, last_read.get(step.output, 0))
        return cuts

    def after(self, tensor: int) -> "Graph":
        """The rest of the graph, for a `tensor` that is the only input of all later steps."""
        done = {step.output for step in self.needed_for([tensor])}
        steps = tuple(_reading(s, tensor, INPUT) for s in self.steps if s.output not in done)
        return Graph(steps, self.output if steps else INPUT, self.shapes()[tensor])

    def maker(self, tensor: int) -> Step:
        """The step whose output is `tensor`."""
        return next(step for step in self.steps if step.output == tensor)

    def activation_of(self, name: str) -> int:
        """The output of the layer called `name`, or of the batch norm and ReLU that follow it."""
        outputs = {step.layer.name: step.output for step in self.steps}
        if name in outputs:
            return outputs.get(f"{name}_relu", outputs[name])
        names = [step.layer.name for step in self.steps][::-1]
        raise UsageError(f"The model has no layer {name!r}. Its last are {some_of(names, 12)}.")

    @property
    def variables(self) -> list[keras.Variable]:
        found = (v for step in self.steps for v in getattr(step.layer, "weights", ()))
        return list({id(variable): variable for variable in found}.values())


def model_pass(rewrite: Callable[..., Graph]) -> Callable[..., Any]:
    """Lets a function from graph to graph also take a Keras model, and then return one."""

    @functools.wraps(rewrite)
    def apply(model: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(model, Graph):
            return rewrite(model, *args, **kwargs)
        return rewrite(Graph.of(model), *args, **kwargs).to_model(model.name)

    return apply


def is_stock(layer: Any) -> bool:
    """Whether `layer` is one of Keras's or ours, and so runs no code that a user wrote."""
    if isinstance(layer, layers.Lambda | keras.Model):
        return False
    return type(layer).__module__.startswith(("keras.", "keras_deepconv.layers."))


def main_output(outputs: Any, model_name: str) -> Any:
    """A model's only output, or the one under the key "main"."""
    if isinstance(outputs, dict) and "main" in outputs:
        outputs = outputs["main"]
    first, *others = keras.tree.flatten(outputs)
    if others:
        raise UsageError(
            f"{model_name} has {1 + len(others)} outputs, and none is called 'main'. Choose one, "
            "as in keras.Model(model.input, model.outputs[0])."
        )
    return first


def can_open(model: Any) -> bool:
    """Whether `model` does nothing but call its layers, in an order that Keras has recorded."""
    if not hasattr(getattr(model, "_functional", model), "_nodes_by_depth"):
        return False
    methods = (type(model).call, getattr(type(model), "predict_step", keras.Model.predict_step))
    return all(method.__module__.startswith("keras.") for method in methods)


def _reading(step: Step, old: int, new: int) -> Step:
    """`step` with the tensor `new` wherever it read `old`."""
    return dataclasses.replace(step, inputs=tuple(new if i == old else i for i in step.inputs))


def _trace(
    model: Any,
    inputs: Sequence[int],
    steps: list[Step],
    idle: Container[type],
    never_trains: bool = False,
) -> Any:
    """Appends the calls of `model` to `steps`, except `idle` ones, and numbers its outputs."""
    # Keras has no public view of a model's calls. These names have been stable since 3.0.
    model = getattr(model, "_functional", model)
    numbers = dict(zip(map(id, model.inputs), inputs, strict=True))
    for depth in sorted(model._nodes_by_depth, reverse=True):
        for node in model._nodes_by_depth[depth]:
            if all(id(tensor) in numbers for tensor in node.output_tensors):
                continue
            layer = node.operation
            if any(id(tensor) not in numbers for tensor in node.input_tensors):
                raise UsageError(f"Layer {layer.name!r} takes a mask, which this cannot follow.")
            given = tuple(numbers[id(tensor)] for tensor in node.input_tensors)
            is_fixed = never_trains or _turns_training_off(node)
            if can_open(layer) and len(given) == len(layer.inputs):
                outputs = keras.tree.flatten(_trace(layer, given, steps, idle, is_fixed))
            elif len(node.output_tensors) != 1:
                raise UsageError(f"Layer {layer.name!r} has several outputs; use one.")
            elif type(layer) in (_IDLE_IN_INFERENCE if is_fixed else idle) and len(given) == 1:
                outputs = given
            else:
                kept = None if _is_plain(node) else node
                steps.append(Step(layer, given, node=kept, never_trains=is_fixed))
                outputs = [steps[-1].output]
            numbers.update(zip(map(id, node.output_tensors), outputs, strict=True))
    return keras.tree.map_structure(lambda tensor: numbers[id(tensor)], model._outputs_struct)


def _turns_training_off(node: Any) -> bool:
    if node.arguments.kwargs.get("training") is not False:
        return False
    return isinstance(node.operation, keras.Model) or not _keras_records_defaults()


@functools.cache
def _keras_records_defaults() -> bool:
    """Older versions record a layer's default `training=False` as if the user had passed it."""
    layer = layers.Dropout(0.5, name="probe", seed=0)
    layer(keras.KerasTensor((None, 1), name="probe"))
    return "training" in layer._inbound_nodes[0].arguments.kwargs


def _is_plain(node: Any) -> bool:
    """Whether the call can be repeated from its input tensors alone."""
    args, kwargs = node.arguments.args, dict(node.arguments.kwargs)
    # Some versions of Keras record these two for every layer that takes them.
    if is_stock(node.operation):
        kwargs.pop("training", None)
    if all(mask is None for mask in keras.tree.flatten(kwargs.get("mask"))):
        kwargs.pop("mask", None)
    if len(args) != 1 or kwargs:
        return False
    return keras.backend.is_keras_tensor(args[0]) or (
        isinstance(node.operation, layers.Concatenate) and len(node.input_tensors) > 1
    )


def has_kernel(layer: Any) -> bool:
    """Whether `layer` mixes its inputs with learnt weights, as a convolution does."""
    return any(len(weight.shape) > 1 for weight in getattr(layer, "weights", ()))
