"""The public builders, with the arguments and input convention of `keras.applications`.

Importing this module registers our layers, so `keras.saving.load_model` can open our models.
"""

from keras_deepconv.applications import googlenet, vgg11, vgg13, vgg16, vgg19
from keras_deepconv.applications.decoding import decode_predictions
from keras_deepconv.applications.googlenet import GoogLeNet
from keras_deepconv.applications.vgg import VGG
from keras_deepconv.applications.vgg11 import VGG11
from keras_deepconv.applications.vgg13 import VGG13
from keras_deepconv.applications.vgg16 import VGG16
from keras_deepconv.applications.vgg19 import VGG19
from keras_deepconv.layers.preprocessing import preprocess_input
from keras_deepconv.networks.auxiliary import AuxiliaryModel, auxiliary_losses
from keras_deepconv.networks.inception import inception_module, naive_inception_module

__all__ = [
    "VGG",
    "VGG11",
    "VGG13",
    "VGG16",
    "VGG19",
    "AuxiliaryModel",
    "GoogLeNet",
    "auxiliary_losses",
    "decode_predictions",
    "googlenet",
    "inception_module",
    "naive_inception_module",
    "preprocess_input",
    "vgg11",
    "vgg13",
    "vgg16",
    "vgg19",
]
