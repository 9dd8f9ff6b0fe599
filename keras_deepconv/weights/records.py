"""The records that describe published weights. They hold only values that JSON can store."""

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
    """A file to download.

    Attributes:
        urls: Its addresses, which are tried in turn.
        checksum: "algorithm:hex". It may be only the first digits, if no more are published.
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
    """One set of published weights, as `list_models` returns it.

    Attributes:
        network: The name of the network that the weights are for.
        names: The values of the argument `weights` that select them.
        architecture: The network's family and variant, and whether it has batch normalisation.
        normalization: The channel order, mean and scale of the input that they were trained on.
        source: Where they are downloaded from. Its `urls` are the addresses.
        license: Their licence.
        credit: Who trained and who hosts them.
        scores: Their published accuracy. Each has `protocol`, `reported_by`, and `top1` and `top5`
            in percent on ImageNet's validation set.

    Example:
        >>> weights = keras_deepconv.list_models()["googlenet"][0]
        >>> weights.scores[0].top1
        68.7
    """

    network: str
    names: tuple[str, ...]
    architecture: Architecture
    normalization: Normalization
    source: WebFile | HubFile | KerasFiles
    license: str
    credit: str
    scores: tuple[Score, ...]
