"""Identifies a model by its content, whatever its path or name."""

from keras_deepconv._util.digests import digest_of_arrays, digest_of_values
from keras_deepconv.passes.graph import Graph


def digest_of_graph(graph: Graph) -> str:
    """Changes with any weight, with the input size, and with the kinds and order of the layers."""
    kinds = [type(step.layer).__name__ for step in graph.steps]
    weights = digest_of_arrays(variable.numpy() for variable in graph.variables)
    return digest_of_values(kinds, graph.input_shape, weights)
