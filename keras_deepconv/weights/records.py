"""What is known of a published checkpoint. Each record survives JSON."""

from dataclasses import dataclass

from keras_deepconv.records import Architecture, Normalization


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
