"""The networks we can build by name, and the public weights for them. Imports no TensorFlow."""

from keras_deepconv.errors import UsageError
from keras_deepconv.networks.registry import NETWORKS, Request
from keras_deepconv.records import BVLC_INPUT, KERAS_INPUT, SYMMETRIC_INPUT, TORCHVISION_INPUT
from keras_deepconv.weights.records import HubFile, KerasFiles, Score, WebFile, Weights


def _from_keras(depth: int, md5: str, md5_without_top: str, top5: float) -> Weights:
    stem = (
        "https://storage.googleapis.com/tensorflow/keras-applications/"
        f"vgg{depth}/vgg{depth}_weights_tf_dim_ordering_tf_kernels"
    )
    return Weights(
        network=f"vgg{depth}",
        names=("imagenet",),
        architecture=NETWORKS[f"vgg{depth}"],
        normalization=KERAS_INPUT,
        source=KerasFiles(
            builder=f"VGG{depth}",
            full=WebFile((f"{stem}.h5",), f"md5:{md5}"),
            without_top=WebFile((f"{stem}_notop.h5",), f"md5:{md5_without_top}"),
        ),
        license="CC-BY-4.0",
        credit="Karen Simonyan and Andrew Zisserman, converted by Keras",
        scores=(Score("center", 71.3, top5, "Keras"),),
    )


def _from_timm(
    network: str, top1: float, top5: float, revision: str = "main", sha256: str | None = None
) -> Weights:
    # Oxford published only VGG-16 and VGG-19, so for the others "imagenet" means torchvision's.
    has_oxford_weights = network in ("vgg16", "vgg19")
    return Weights(
        network=network,
        names=("torchvision",) if has_oxford_weights else ("torchvision", "imagenet"),
        architecture=NETWORKS[network],
        normalization=TORCHVISION_INPUT,
        source=HubFile(f"timm/{network.replace('-', '_')}.tv_in1k", revision, sha256),
        license="BSD-3-Clause",
        credit="torchvision, hosted by timm",
        scores=(Score("center", top1, top5, "torchvision"),),
    )


WEIGHTS = (
    Weights(
        network="googlenet",
        names=("imagenet",),
        architecture=NETWORKS["googlenet"],
        normalization=BVLC_INPUT,
        source=WebFile(
            (
                "https://storage.openvinotoolkit.org/repositories/open_model_zoo/public/2022.1/"
                "googlenet-v1/bvlc_googlenet.caffemodel",
                "http://dl.caffe.berkeleyvision.org/bvlc_googlenet.caffemodel",
            ),
            "sha256:6f7101e3a2183738a7125a0c5021ba82a1feb4228c5ca0924d991b6daf6f6fad",
        ),
        license="Unrestricted use",
        credit="Sergio Guadarrama, BVLC",
        scores=(Score("center", 68.7, 88.9, "BVLC"),),
    ),
    Weights(
        network="googlenet-torchvision",
        names=("torchvision", "imagenet"),
        architecture=NETWORKS["googlenet-torchvision"],
        normalization=SYMMETRIC_INPUT,
        source=WebFile(
            ("https://download.pytorch.org/models/googlenet-1378be20.pth",), "sha256:1378be20"
        ),
        license="Not stated",
        credit="torchvision",
        scores=(Score("center", 69.778, 89.530, "torchvision"),),
    ),
    _from_timm("vgg11", 69.020, 88.628),
    _from_timm("vgg13", 69.928, 89.246),
    _from_keras(16, "64373286793e3c8b2b4e3219cbf3544b", "6d6bbae143d832006294945121d1f1fc", 90.1),
    _from_timm(
        "vgg16",
        71.592,
        90.382,
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
    _from_keras(19, "cbe5617147190e668d6c5d5026f83318", "253f8cb515780f3b799900260a226db6", 90.0),
    _from_timm("vgg19", 72.376, 90.876),
    _from_timm("vgg11-bn", 70.370, 89.810),
    _from_timm("vgg13-bn", 71.586, 90.374),
    _from_timm("vgg16-bn", 73.360, 91.516),
    _from_timm("vgg19-bn", 74.218, 91.842),
)
WEIGHTS_NAMES = tuple(sorted({name for record in WEIGHTS for name in record.names}))


def find_weights(request: Request, name: str) -> Weights:
    """The record that `weights=name` selects, or else an error that lists those that exist."""
    candidates = request.candidates()
    records = [record for network in candidates for record in WEIGHTS if record.network == network]
    for record in records:
        if name in record.names:
            return record
    names = dict.fromkeys(known for record in records for known in record.names)
    if names:
        available = " and ".join(repr(known) for known in names)
    else:
        networks = dict.fromkeys(record.network for record in WEIGHTS)
        available = f"none; there are some for {', '.join(networks)}"
    raise UsageError(
        f"`weights={name!r}` is neither a file nor published weights for {candidates[0]}. "
        f"Published: {available}."
    )


def list_models() -> dict[str, tuple[Weights, ...]]:
    """Lists the networks and their published weights. It loads no TensorFlow and downloads nothing.

    Returns:
        A dictionary from each network's name to the records of its published weights. A network
        without published weights has an empty tuple.

    Example:
        >>> [weights.names for weights in keras_deepconv.list_models()["vgg16"]]
        [('imagenet',), ('torchvision',)]
    """
    return {name: tuple(w for w in WEIGHTS if w.network == name) for name in NETWORKS}
