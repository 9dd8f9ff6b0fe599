"""The networks that can be built by name. Imports no TensorFlow."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from keras_deepconv.records import Architecture

if TYPE_CHECKING:
    from keras_deepconv.networks.family import Family

NETWORKS: dict[str, Architecture] = {}
_MODULES: dict[str, str] = {}


def register(module: str, networks: Mapping[str, Architecture]) -> None:
    """Adds one family's `networks` by name, the plainest first.

    `module` defines `FAMILY`. It is imported only when one of them is built, so that listing the
    networks does not have to wait for Keras.
    """
    NETWORKS.update(networks)
    _MODULES.update({architecture.family: module for architecture in networks.values()})


_VGG_COLUMNS = {
    "vgg11": "A",
    "vgg-a-lrn": "A-LRN",
    "vgg13": "B",
    "vgg-c": "C",
    "vgg16": "D",
    "vgg19": "E",
}
_ALIASES = {
    f"vgg-{column.lower()}{suffix}": name + suffix
    for name, column in _VGG_COLUMNS.items()
    for suffix in ("", "-bn")
}

register(
    "keras_deepconv.networks.googlenet",
    {
        "googlenet": Architecture("googlenet", "paper"),
        "googlenet-bn": Architecture("googlenet", "paper", batch_norm=True),
        "googlenet-torchvision": Architecture("googlenet", "torchvision", batch_norm=True),
    },
)
register(
    "keras_deepconv.networks.vgg",
    {name: Architecture("vgg", column) for name, column in _VGG_COLUMNS.items()}
    | {f"{name}-bn": Architecture("vgg", column, True) for name, column in _VGG_COLUMNS.items()},
)


@dataclass(frozen=True)
class Request:
    """A network as a user asks for it. `None` leaves a choice to the weights."""

    family: str
    variant: str | None = None
    batch_norm: bool | None = None

    def candidates(self) -> list[str]:
        """The networks that fit, the plainest first."""
        return [
            name
            for name, architecture in NETWORKS.items()
            if architecture.family == self.family
            and self.variant in (None, architecture.variant)
            and self.batch_norm in (None, architecture.batch_norm)
        ]


def family_of(network: Architecture | Request) -> "Family":
    return importlib.import_module(_MODULES[network.family]).FAMILY


def request_for(name: str) -> Request | None:
    """Reads a network's name, such as "vgg16", "VGG-D" or "vgg16_bn"; None if it is not one."""
    spelled = name.lower().replace("_", "-").replace("vgg-1", "vgg1")
    architecture = NETWORKS.get(_ALIASES.get(spelled, spelled))
    if architecture is None:
        return None
    if spelled == architecture.family:
        return Request(architecture.family)
    # A name without "-bn" also accepts weights that have batch norm.
    batch_norm = True if architecture.batch_norm else None
    return Request(architecture.family, architecture.variant, batch_norm)


def network_name(architecture: Architecture) -> str:
    return next(name for name, known in NETWORKS.items() if known == architecture)
