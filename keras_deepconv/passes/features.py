"""Graphs that end in features: a network's inner layers, pooled, joined and normalised."""

from collections.abc import Sequence
from dataclasses import dataclass

from keras import layers

from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.layers import DenseDescriptor
from keras_deepconv.passes.graph import Graph, Step
from keras_deepconv.passes.heads import feature_tensor, split_activation
from keras_deepconv.protocols import Protocol, find_protocol

_POOLS = {"avg": layers.GlobalAveragePooling2D, "max": layers.GlobalMaxPooling2D}


@dataclass(frozen=True)
class FeatureSettings:
    """Which features to take.

    Attributes:
        layers: Layer names. By default, the input of the last layer.
        before_activation: Take each named layer's values before its ReLU.
        pooling: For maps: "avg", "max", or "none" to keep them whole.
        scales: Short sides at which to run densely over the photo and its mirror, as the VGG
            paper does. By default, the centre crop is used.
        combine: "average" or "stack" those scales.
        normalize: Scale each network's vector, and the joined vector, to length 1. By default
            this is done only with `scales`.

    Raises:
        UsageError: If a value is not one of those listed.

    Example:
        >>> keras_deepconv.FeatureExtractor("vgg16", layers=["fc1"]).settings.layers
    """

    layers: Sequence[str] = ()
    before_activation: bool = False
    pooling: str = "avg"
    scales: Sequence[int] | None = None
    combine: str = "average"
    normalize: bool | None = None

    def __post_init__(self) -> None:
        require_choice("pooling", self.pooling, (*_POOLS, "none"))
        require_choice("combine", self.combine, ("average", "stack"))
        find_protocol("dense", self.scales)
        if self.pooling == "none" and (self.scales or self.normalize):
            raise UsageError("Whole maps come from the centre crop: drop `scales` and `normalize`.")

    @property
    def layer_names(self) -> list[str]:
        return [self.layers] if isinstance(self.layers, str) else list(self.layers)


def layer_outputs(graph: Graph, settings: FeatureSettings) -> dict[str, Graph]:
    """A graph that ends at each of the chosen layers."""
    names = settings.layer_names
    if not names:
        names = [graph.maker(feature_tensor(graph)).layer.name]
    outputs = {}
    for name in names:
        opened, tensor = graph, graph.activation_of(name)
        if settings.before_activation:
            opened, before = split_activation(graph, graph.maker(tensor))
            if before == tensor:
                raise UsageError(f"Layer {name!r} has no activation to stop before; name another.")
            tensor = before
        outputs[name] = opened.up_to(tensor)
    return outputs


def feature_graph(graphs: Sequence[Graph], settings: FeatureSettings) -> Graph:
    """One vector from the chosen layers of each network, in that order."""
    if len({graph.input_shape for graph in graphs}) > 1:
        raise UsageError("To join their features, the models must take the same input size.")
    normalize = bool(settings.scales) if settings.normalize is None else settings.normalize
    vectors = []
    for graph in graphs:
        parts = []
        for part in layer_outputs(graph, settings).values():
            if len(part.shapes()[part.output]) == 3:
                part = part.then(_POOLS[settings.pooling]())
            if settings.scales:
                part = part.then(DenseDescriptor(settings.scales, settings.combine == "stack"))
            parts.append(part)
        vector = joined(parts)
        vectors.append(vector.then(layers.UnitNormalization()) if normalize else vector)
    whole = joined(vectors)
    return whole.then(layers.UnitNormalization()) if normalize and len(graphs) > 1 else whole


def joined(graphs: Sequence[Graph], layer: layers.Layer | None = None) -> Graph:
    """The graphs side by side, sharing the steps that they have in common, and concatenated."""
    if len(graphs) == 1 and layer is None:
        return graphs[0]
    steps: dict[int, Step] = {}
    for graph in graphs:
        steps |= {step.output: step for step in graph.steps if step.output not in steps}
    last = Step(layer or layers.Concatenate(), tuple(graph.output for graph in graphs))
    return Graph((*steps.values(), last), last.output, graphs[0].input_shape)


def descriptor_steps(graph: Graph) -> list[Step]:
    return [step for step in graph.steps if isinstance(step.layer, DenseDescriptor)]


def descriptor_protocol(graph: Graph) -> Protocol | None:
    """The views that a graph's descriptors are formed from, if it has any."""
    steps = descriptor_steps(graph)
    return Protocol("descriptor", None, True, steps[0].layer.scales) if steps else None
