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
_IDLE_IN_INFERENCE = (layers.Dropout, layers.Identity, ModelInfo)
_tensor_ids = itertools.count(1)


@dataclass(frozen=True)
class Step:
    """One call of `layer` on the tensors numbered `inputs`.

    Attributes:
        node: Keras's record of the call, kept where its arguments are more than one tensor or list.
    """

    layer: Any
    inputs: tuple[int, ...]
    output: int = dataclasses.field(default_factory=lambda: next(_tensor_ids))
    node: Any = None

    def apply(self, tensors: Sequence[Any], symbolic: bool = False) -> Any:
        function = self.layer.compute_output_spec if symbolic else self.layer
        if self.node is None:
            return function(tensors[0] if len(tensors) == 1 else list(tensors))
        given = dict(zip(map(id, self.node.input_tensors), tensors, strict=True))
        args, kwargs = self.node.arguments.fill_in(given)
        return function(*args, **{key: kwargs[key] for key in kwargs if key != "training"})


@dataclass(frozen=True)
class Graph:
    """Steps in running order. Nested models are opened, and dropout is gone."""

    steps: tuple[Step, ...]
    output: int
    input_shape: tuple

    @classmethod
    def of(cls, model: keras.Model) -> "Graph":
        """Traces a model with one input. Of GoogLeNet's three heads, it keeps the main one."""
        if not _can_open(model):
            raise UsageError(f"{model.name} must be a built Functional or Sequential model.")
        if len(model.inputs) != 1:
            raise UsageError(f"{model.name} must take one batch of images, and nothing else.")
        steps: list[Step] = []
        outputs = _trace(model, [INPUT], steps)
        outputs = keras.tree.flatten(outputs.get("main") if isinstance(outputs, dict) else outputs)
        if len(outputs) != 1 or outputs[0] is None:
            raise UsageError(f"{model.name} must have one output, or a dict with the key 'main'.")
        return cls(tuple(steps), outputs[0], tuple(model.inputs[0].shape[1:])).up_to(outputs[0])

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
            specs[step.output] = step.apply([specs[i] for i in step.inputs], symbolic=True)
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
        moved = [
            dataclasses.replace(step, inputs=tuple(i or first.output for i in step.inputs))
            for step in self.steps
        ]
        return Graph((first, *moved), self.output or first.output, input_shape)

    def then(self, layer: keras.Layer) -> "Graph":
        last = Step(layer, (self.output,))
        return Graph((*self.steps, last), last.output, self.input_shape)

    def readers(self, tensor: int) -> list[Step]:
        return [step for step in self.steps if tensor in step.inputs]

    def only_reader(self, tensor: int) -> Step | None:
        """The one step that uses `tensor`, unless anything else needs it too."""
        readers = self.readers(tensor)
        return readers[0] if len(readers) == 1 and tensor != self.output else None

    def after(self, tensor: int) -> "Graph":
        """The rest of the graph, for a `tensor` that everything after it depends on alone."""
        done = {step.output for step in self.needed_for([tensor])}
        steps = tuple(
            dataclasses.replace(
                step, inputs=tuple(INPUT if i == tensor else i for i in step.inputs)
            )
            for step in self.steps
            if step.output not in done
        )
        return Graph(steps, self.output if steps else INPUT, self.shapes()[tensor])

    def maker(self, tensor: int) -> Step:
        return next(step for step in self.steps if step.output == tensor)

    def activation_of(self, name: str) -> int:
        """The output of the layer called `name`; with batch norm, of the ReLU that completes it."""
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


def _can_open(layer: Any) -> bool:
    return hasattr(getattr(layer, "_functional", layer), "_nodes_by_depth")


def _trace(model: Any, inputs: Sequence[int], steps: list[Step]) -> Any:
    # Keras has no public view of a model's calls. These names have been stable since 3.0.
    model = getattr(model, "_functional", model)
    numbers = dict(zip(map(id, model.inputs), inputs, strict=True))
    for depth in sorted(model._nodes_by_depth, reverse=True):
        for node in model._nodes_by_depth[depth]:
            if all(id(tensor) in numbers for tensor in node.output_tensors):
                continue
            given = tuple(numbers[id(tensor)] for tensor in node.input_tensors)
            if _can_open(node.operation):
                outputs = keras.tree.flatten(_trace(node.operation, given, steps))
            elif isinstance(node.operation, _IDLE_IN_INFERENCE):
                outputs = given[:1]
            elif len(node.output_tensors) == 1:
                steps.append(Step(node.operation, given, node=None if _is_plain(node) else node))
                outputs = [steps[-1].output]
            else:
                raise UsageError(f"Layer {node.operation.name!r} has several outputs; use one.")
            numbers.update(zip(map(id, node.output_tensors), outputs, strict=True))
    return keras.tree.map_structure(lambda tensor: numbers[id(tensor)], model._outputs_struct)


def _is_plain(node: Any) -> bool:
    arguments = node.arguments
    extras = [key for key, value in arguments.kwargs.items() if key != "training" and value]
    if len(arguments.args) != 1 or extras:
        return False
    return keras.backend.is_keras_tensor(arguments.args[0]) or (
        isinstance(node.operation, layers.Concatenate) and len(node.input_tensors) > 1
    )
