"""Random weights that stand in for published ones, where a test needs no particular answers."""

import keras

from keras_deepconv.applications import GoogLeNet
from keras_deepconv.applications.assemble import connect
from keras_deepconv.networks.blocks import Top
from keras_deepconv.weights.formats.checkpoint import Checkpoint
from tests.support.caffe_files import caffemodel


def _arrays(model, input_spread):
    """Each layer's weights. The first kernel is scaled so that activations stay near 1."""
    layers = {layer.name: layer.get_weights() for layer in model.layers if layer.weights}
    next(iter(layers.values()))[0] /= input_spread
    return layers


def random_checkpoint(record):
    """What downloading the catalogue's `record` would give, but with random values."""
    keras.utils.set_random_seed(0)
    inputs = keras.Input((224, 224, 3))
    model = connect(inputs, record.architecture, Top(), None, initializer="he_normal")
    spread = 64 / max(record.normalization.std)
    return Checkpoint(f"random {record.network}", _arrays(model, spread), record.normalization)


def googlenet_caffemodel(tmp_path_factory):
    """A file like BVLC's: in Caffe's format, without auxiliary heads, and in need of an adapter."""
    path = tmp_path_factory.getbasetemp() / "random_googlenet.caffemodel"
    if path.exists():  # One file serves the whole session.
        return path
    keras.utils.set_random_seed(0)
    layers = {}
    for name, (kernel, bias) in _arrays(
        GoogLeNet(weights=None, initializer="he_normal"), 64
    ).items():
        layers[name] = [kernel.transpose(3, 2, 0, 1) if kernel.ndim == 4 else kernel.T, bias]
    path.write_bytes(caffemodel(layers, v1=False))
    return path
