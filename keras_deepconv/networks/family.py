"""What the rest of the package needs to know about one family of networks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keras_deepconv.networks.blocks import CLASSIFIER_NAME, Top
from keras_deepconv.records import Architecture

# From an input tensor, an architecture, its top (None for no top) and a kernel initializer, to the
# output tensor, or to a dict of them where the top has auxiliary heads.
GraphFunction = Callable[[Any, Architecture, Top | None, Any], Any]
StoredLayers = Mapping[str, Sequence[np.ndarray]]


@dataclass(frozen=True)
class FeatureTap:
    """A `Standardization` layer through which a new last layer can read an inner feature map.

    Attributes:
        name: The layer's name.
        is_lower: Whether the map is from an earlier stage than the last. Validation photos decide
            how much such maps count.
    """

    name: str
    is_lower: bool


@dataclass(frozen=True)
class Family:
    """A family's graph function, and the roles of its layers. Layers are given by name.

    Attributes:
        graph: Builds the network on a tensor. Its last layer is called "predictions".
        recipe: The recipe that `train` uses by default.
        first_convolution: The layer that sees the pixels.
        upper_layers: How the names of the layers that `mode="upper"` trains begin.
        last_pool: How the name of the pool from a stride of 16 to one of 32 begins.
        top_start: The first layer of the top, which turns the last feature map into a vector.
        hidden_layers: The dense layers between that and the last layer. They fix the input size.
        map_offset: The pixel at which the first cell of the stride-16 feature map begins.
        feature_taps: The taps that the graph adds for `Top.reads_stages`, in the order of joining.
        auxiliary_layers: The layers with weights in the auxiliary heads, if the family has any.
        auxiliary_min_side: The smallest input side for those heads.
        variant_of: Tells from a checkpoint's layers which variant it holds, or returns None.
        distinguishing_layers: Layers without weights that are all that tells two variants apart.
        copied_when_deepening: For a variant, the layers that a deeper one starts from.
    """

    graph: GraphFunction
    recipe: str
    first_convolution: str
    upper_layers: tuple[str, ...]
    last_pool: str
    top_start: str
    hidden_layers: tuple[str, ...] = ()
    map_offset: float = 0.0
    feature_taps: tuple[FeatureTap, ...] = ()
    auxiliary_layers: tuple[str, ...] = ()
    auxiliary_min_side: int = 0
    variant_of: Callable[[StoredLayers], str | None] = lambda layers: None
    distinguishing_layers: tuple[str, ...] = ()
    copied_when_deepening: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def tap_names(self) -> tuple[str, ...]:
        return tuple(tap.name for tap in self.feature_taps)

    @property
    def top_layers(self) -> tuple[str, ...]:
        """Every layer with weights that `include_top=False` leaves out."""
        return (*self.hidden_layers, CLASSIFIER_NAME, *self.tap_names, *self.auxiliary_layers)

    def has_tapped_head(self, layers: StoredLayers) -> bool:
        """Whether a checkpoint's last layer reads the feature taps."""
        return any(name in layers for name in self.tap_names)
