"""How the answers for several views, and of several models, become one. Imports no TensorFlow.

`xp` is `numpy` for arrays and `keras.ops` for tensors, so `Classifier` and a SavedModel run the
same code. For one photo and one model, take `over_crops` and `over_dense_views` (or
`from_descriptors`), and join those that the protocol has with `mean_of`. Then take `over_ensemble`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from keras_deepconv.errors import UsageError, some_of
from keras_deepconv.labels import Classes

if TYPE_CHECKING:
    from keras_deepconv.passes.graph import Graph, Step


def mean_of(answers: Sequence[Any]) -> Any:
    """The mean of arrays or tensors of one shape. Each counts the same."""
    if len(answers) == 1:
        return answers[0]
    return sum(answers[1:], answers[0]) / len(answers)


def over_crops(xp: Any, probabilities: Any) -> Any:
    """The mean over every axis but the last, which holds the classes."""
    return xp.mean(probabilities, axis=tuple(range(len(probabilities.shape) - 1)))


def over_dense_views(xp: Any, logits: Any, multi_label: bool) -> Any:
    """One photo's probabilities from its uncropped views (VGG paper, section 3.2).

    Args:
        logits: Each view's mean logits over all positions: shape (scales, mirrors, classes).
    """
    if multi_label:
        probabilities = (1 + xp.tanh(logits / 2)) / 2  # The sigmoid, which cannot overflow so.
    else:
        powers = xp.exp(logits - xp.max(logits, axis=-1, keepdims=True))
        probabilities = powers / xp.sum(powers, axis=-1, keepdims=True)
    return over_crops(xp, probabilities)


def from_descriptors(xp: Any, graph: "Graph", steps: Sequence["Step"], means: Sequence[Any]) -> Any:
    """One photo's answer from a graph that has `DenseDescriptor` layers. Always a tensor.

    Args:
        steps: The graph's `descriptor_steps`.
        means: For each step, the mean of its input over all positions of each view: shape
            (scales, mirrors, features).
    """
    descriptors = {}
    for step, views in zip(steps, means, strict=True):
        by_scale = xp.mean(views, axis=1, keepdims=True)
        scales = range(len(step.layer.scales))
        descriptors[step.output] = step.layer.combine([by_scale[index] for index in scales])
    return graph.run(None, given=descriptors)[0]


def class_order(first: Classes, other: Classes, names: tuple[str, str]) -> list[int]:
    """Where each of the `first` classes stands among the `other` model's outputs."""
    if differing := sorted(set(first.ids) ^ set(other.ids)):
        raise UsageError(
            f"An ensemble needs the same classes throughout; only one of {names[0]} and "
            f"{names[1]} has {some_of(differing)}."
        )
    positions = {name: index for index, name in enumerate(other.ids)}
    return [positions[name] for name in first.ids]


def over_ensemble(xp: Any, answers: Sequence[Any], orders: Sequence[Sequence[int]]) -> Any:
    """The mean of the models' answers, for one photo or a batch, in the first model's class order.

    Args:
        orders: Each model's `class_order`.
    """
    first, *others = answers
    pairs = zip(others, orders[1:], strict=True)
    return mean_of([first, *(xp.take(answer, order, axis=-1) for answer, order in pairs)])
