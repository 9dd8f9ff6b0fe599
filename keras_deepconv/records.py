"""Frozen plain data shared by every level. Each record survives JSON."""

from dataclasses import dataclass
from typing import Literal

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Normalization:
    """What a checkpoint expects: `(pixels in this channel order - mean) / std`, in 0-255 units."""

    order: Literal["rgb", "bgr"]
    mean: Triple
    std: Triple = (1.0, 1.0, 1.0)


KERAS_INPUT = Normalization("bgr", (103.939, 116.779, 123.68))
BVLC_INPUT = Normalization("bgr", (104.0, 117.0, 123.0))
TORCHVISION_INPUT = Normalization("rgb", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
# torchvision's GoogLeNet undoes the usual normalisation and applies this one.
SYMMETRIC_INPUT = Normalization("rgb", (127.5, 127.5, 127.5), (127.5, 127.5, 127.5))


@dataclass(frozen=True)
class Architecture:
    """One network. `variant` is a VGG column, or "paper" or "torchvision" for GoogLeNet."""

    family: Literal["googlenet", "vgg"]
    variant: str
    batch_norm: bool = False


@dataclass(frozen=True)
class Score:
    """Published accuracy, in percent, on the ILSVRC-2012 validation set."""

    protocol: str
    top1: float
    top5: float
    reported_by: str


@dataclass(frozen=True)
class WebFile:
    """A file with the same content at each address.

    Attributes:
        checksum: "algorithm:hex". Where a publisher lists only the first digits, so do we.
    """

    urls: tuple[str, ...]
    checksum: str

    @property
    def filename(self) -> str:
        return self.urls[0].rsplit("/", 1)[1]


@dataclass(frozen=True)
class HubFile:
    """A file on Hugging Face. Without `sha256`, it is checked against the hash the Hub lists."""

    repository: str
    revision: str = "main"
    sha256: str | None = None
    filename: str = "model.safetensors"

    @property
    def urls(self) -> tuple[str, ...]:
        return (
            f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.filename}",
        )


@dataclass(frozen=True)
class KerasFiles:
    """The two files of a `keras.applications` builder."""

    builder: str
    full: WebFile
    without_top: WebFile

    @property
    def urls(self) -> tuple[str, ...]:
        return self.full.urls


@dataclass(frozen=True)
class Weights:
    """A public checkpoint. `names` are the values of `weights=` that select it."""

    network: str
    names: tuple[str, ...]
    architecture: Architecture
    normalization: Normalization
    source: WebFile | HubFile | KerasFiles
    license: str
    credit: str
    scores: tuple[Score, ...]


@dataclass(frozen=True)
class Prediction:
    """One answer. `id` is the WordNet id for ImageNet classes, and otherwise the class name."""

    index: int
    id: str
    label: str
    probability: float


@dataclass(frozen=True)
class Box:
    """One object that was found: (xmin, ymin, xmax, ymax) in pixels of the upright photo."""

    label: str
    score: float
    box: tuple[float, float, float, float]
