"""The networks that can be built by name. Imports no TensorFlow."""

from dataclasses import dataclass

from keras_deepconv.records import (
    Architecture,
)

_PLAIN_VGGS = {
    "vgg11": "A",
    "vgg-a-lrn": "A-LRN",
    "vgg13": "B",
    "vgg-c": "C",
    "vgg16": "D",
    "vgg19": "E",
}
NETWORKS = {
    "googlenet": Architecture("googlenet", "paper"),
    "googlenet-bn": Architecture("googlenet", "paper", batch_norm=True),
    "googlenet-torchvision": Architecture("googlenet", "torchvision", batch_norm=True),
    **{name: Architecture("vgg", column) for name, column in _PLAIN_VGGS.items()},
    **{f"{name}-bn": Architecture("vgg", column, True) for name, column in _PLAIN_VGGS.items()},
}
_ALIASES = {
    f"vgg-{column.lower()}{suffix}": name + suffix
    for name, column in _PLAIN_VGGS.items()
    for suffix in ("", "-bn")
}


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


def request_for(name: str) -> Request | None:
    """Reads a network's name, such as "vgg16", "VGG-D" or "vgg16_bn"; None if it is not one."""
    spelled = name.lower().replace("_", "-").replace("vgg-1", "vgg1")
    architecture = NETWORKS.get(_ALIASES.get(spelled, spelled))
    if architecture is None:
        return None
    if spelled == "googlenet":
        return Request("googlenet")
    return Request(architecture.family, architecture.variant, architecture.batch_norm or None)


def network_name(architecture: Architecture) -> str:
    return next(name for name, known in NETWORKS.items() if known == architecture)
