"""Works out from a graph what a `Family` states for our networks: upper layers and feature taps."""

from dataclasses import dataclass

from keras_deepconv._util.sequences import evenly_spaced
from keras_deepconv.passes.graph import INPUT, Graph, has_kernel

_MOST_TAPS = 7  # As many as GoogLeNet has.


@dataclass(frozen=True)
class Anatomy:
    """The parts of a network. The upper part is that of its two smallest sizes of feature map.

    Attributes:
        lower: The tensors that the part below it makes.
        taps: The tensors that a new last layer can read, each with whether it is from an earlier
            stage than the last. The last is the network's own features. It is empty if there is
            nothing but those.
    """

    lower: frozenset[int]
    taps: dict[int, bool]


def anatomy_of(features: Graph) -> Anatomy:
    """`features` ends in a network's feature vector or its last feature map."""
    shapes, cuts = features.shapes(), features.cut_points()
    sides = {t: shapes[t][0] for t in cuts if len(shapes[t]) == 3 and shapes[t][0] > 1}
    # Padding makes a map a little larger, which is no stage of its own.
    stages = sorted({min(s for s in sides.values() if side < 1.5 * s) for side in sides.values()})
    if not stages:
        return Anatomy(frozenset(), {})
    largest_upper = 1.5 * stages[:2][-1]
    boundary = [tensor for tensor, side in sides.items() if side >= largest_upper][-1:]
    lower = frozenset(step.output for step in features.needed_for(boundary))

    ends = [t for t in _block_ends(features, sides) if t not in lower]
    if ends and not any(has_kernel(s.layer) for s in features.needed_for([features.output], ends)):
        ends.pop()  # The network's own features are this map, or its pooled values.
    chosen = evenly_spaced(ends[::-1], _MOST_TAPS - 1)[::-1]
    taps = {tensor: sides[tensor] >= 1.5 * stages[0] for tensor in chosen}
    return Anatomy(lower, taps | {features.output: False} if taps else {})


def _block_ends(graph: Graph, sides: dict[int, int]) -> list[int]:
    """Each block's output: after its batch norm and activation, and before any pooling."""
    ends: list[int] = []
    earlier = INPUT
    for tensor, side in sides.items():
        if any(has_kernel(step.layer) for step in graph.needed_for([tensor], known=[earlier])):
            ends.append(tensor)
        elif ends and ends[-1] == earlier and side == sides[earlier]:
            ends[-1] = tensor
        earlier = tensor
    return ends
