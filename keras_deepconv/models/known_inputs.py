"""Decides what a model takes as input. The convention must be stored, stated or shown; it is
never guessed, because a wrong one gives wrong answers and no error.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import layers

from keras_deepconv._util.progress import log
from keras_deepconv.errors import UsageError
from keras_deepconv.layers import InputAdapter
from keras_deepconv.models import backbones
from keras_deepconv.models.conventions import Convention, agree, convert
from keras_deepconv.models.identity import is_untrained
from keras_deepconv.passes.graph import INPUT, Graph, Step
from keras_deepconv.passes.heads import ends_in_scores
from keras_deepconv.passes.probing import run_on_array
from keras_deepconv.records import CONVENTIONS

_COLOURS = np.array([[0, 0, 0], [255, 255, 255], [230, 40, 90], [20, 200, 60], [70, 110, 240]])
# These subtract ImageNet's mean colour, which no layers do by coincidence.
_UNMISTAKABLE = ("caffe", "torch")


@dataclass(frozen=True)
class _Evidence:
    """A convention and why we believe it. A user may overrule it unless it `is_stored`."""

    convention: str
    reason: str
    is_stored: bool = False


def choose_convention(
    graph: Graph,
    name: str,
    stated: Convention | None,
    provenance: Mapping[str, Any] | None,
    to_train: bool = False,
) -> Convention:
    """The convention of `graph`, whose input has a fixed size.

    Args:
        name: What to call the model in messages.
        stated: The user's `preprocessing`.
        provenance: That of the model's `ModelInfo` layer, or None if it has none.
        to_train: Whether the model is about to be trained. If it has learnt nothing yet, it can
            take any convention, and the run stores the one that is chosen.

    Raises:
        UsageError: If the convention is not known, or `stated` contradicts a stored one.
    """
    known = _find_evidence(graph, provenance)
    if known is None and to_train and is_untrained(graph):
        known = _for_untrained(graph)
    if stated is None:
        if known is None:
            raise UsageError(
                f"{name} does not show what input it was trained on. Pass `preprocessing`: "
                '"rgb" (0-255; also if the model rescales its own input), "unit" (0-1), '
                '"caffe" (VGG\'s and ResNet\'s preprocess_input), "tf" (-1 to 1), "torch", or in '
                "Python a function of RGB pixels."
            )
        if not known.is_stored:
            log.info(f'{name} gets "{known.convention}" input, because {known.reason}.')
        return known.convention
    if known and known.is_stored:
        if not agree(stated, known.convention, graph.input_shape[0]):
            raise UsageError(
                f'`preprocessing` contradicts {name}, which takes "{known.convention}" input '
                f"because {known.reason}. Drop `preprocessing`."
            )
        return known.convention
    return stated


def _for_untrained(graph: Graph) -> _Evidence:
    fronts = [graph.up_to(first.inputs[0]) for first in backbones.first_convolutions(graph)]
    if all(_converts(front, "rgb", "rgb") for front in fronts):
        return _Evidence("tf", "it is untrained, and new weights suit values from -1 to 1")
    return _Evidence("rgb", "it is untrained, and rescales its own input")


def _find_evidence(graph: Graph, provenance: Mapping[str, Any] | None) -> _Evidence | None:
    if provenance and "preprocessing" in provenance:
        return _Evidence(provenance["preprocessing"], "it was saved so", is_stored=True)
    # A model may feed its input to several networks. They must all agree.
    firsts = backbones.first_convolutions(graph)
    found = [_evidence_at(graph, first, provenance is not None) for first in firsts]
    if not found or len({one and one.convention for one in found}) > 1:
        return None
    return found[0]


def _evidence_at(graph: Graph, first: Step, is_from_run: bool) -> _Evidence | None:
    """What the network that begins at `first`, and the layers in front of it, show."""
    front = graph.up_to(first.inputs[0])
    adapter = next((step for step in front.steps if isinstance(step.layer, InputAdapter)), None)
    backbone = backbones.find_backbone(graph, first)
    if adapter is not None:
        front = graph.up_to(adapter.inputs[0])
    needed = backbone.convention if backbone else None
    if adapter or is_from_run:
        needed = "caffe"

    if not _converts(front, "rgb", "rgb"):
        # Someone put these layers here to convert one convention into the network's.
        for target in [needed] if needed else _UNMISTAKABLE:
            for convention in CONVENTIONS:
                if _converts(front, convention, target):
                    reason = f'its first layers turn that into the "{target}" input of its network'
                    return _Evidence(convention, reason, is_from_run)
        return None

    # With no such layers, a head that a user trained may have been fed anything.
    if is_from_run:
        return _Evidence("caffe", "keras_deepconv trained it so", is_stored=True)
    if needed and backbone and backbones.has_imagenet_top(graph):
        reason = f"it is {backbone.name} with its ImageNet top"
        return _Evidence(needed, reason, is_stored=adapter is not None)
    has_dense = any(isinstance(step.layer, layers.Dense) for step in graph.steps)
    if needed and backbone and not has_dense and not ends_in_scores(graph):
        return _Evidence(needed, f"it is {backbone.name} without a top")
    if adapter or _is_from_our_builder(graph, backbone):
        return _Evidence("caffe", "its network comes from keras_deepconv.applications")
    return None


def _is_from_our_builder(graph: Graph, backbone: backbones.Backbone | None) -> bool:
    if backbone is backbones.VGG:
        return backbones.has_builders_top(graph, backbone) and not backbones.is_also_in_keras(graph)
    return backbone is backbones.GOOGLENET and backbones.has_builders_top(graph, backbone)


def _converts(front: Graph, source: str, target: str) -> bool:
    """Whether the layers of `front` turn input in the convention `source` into `target`."""
    if front.output == INPUT:
        return source == target
    height, width, channels = front.input_shape
    # Flat colours pass unchanged through resizing, cropping and padding.
    flat = np.broadcast_to(_COLOURS[:, None, None], (len(_COLOURS), height, width, 3))
    maps = run_on_array(front, convert(flat, source, channels))
    if maps.ndim != 4 or maps.shape[-1] not in (1, 3):
        return False
    found = maps[:, maps.shape[1] // 2, maps.shape[2] // 2]
    expected = convert(_COLOURS, target, maps.shape[-1])
    # This allows for 16-bit layers, and for a mean colour that is rounded to whole numbers.
    return bool(np.abs(found - expected).max() < 0.005 * np.ptp(expected))
