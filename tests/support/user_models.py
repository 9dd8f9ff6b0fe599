"""A seeded generator of varied Keras models, such as users bring, each with Keras's own answer."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np
from keras import layers, ops
from keras.applications.imagenet_utils import preprocess_input

from tests.support.samples import blobs

SIDE = 28  # The centre protocol resizes the short side to 32 for such a model.
PHOTO = blobs(32, 44, seed=7)  # This one therefore needs no resizing.
CROP = PHOTO[None, 2:30, 8:36]

# For each convention: what to pass as `preprocessing`, the function, and the size of its values.
CONVENTIONS = {
    "rgb": ("rgb", lambda x: x, 128),
    "unit": ("unit", lambda x: x / 255, 0.5),
    "caffe": ("caffe", lambda x: preprocess_input(x, mode="caffe"), 64),
    "tf": ("tf", lambda x: preprocess_input(x, mode="tf"), 0.5),
    "torch": ("torch", lambda x: preprocess_input(x, mode="torch"), 1),
    "function": (lambda x: x[..., ::-1] / 64 - 2, lambda x: x[..., ::-1] / 64 - 2, 1),
    "curve": (lambda x: (x / 255) ** 2, lambda x: (x / 255) ** 2, 0.5),
}


class Gain(layers.Layer):
    """A subclassed layer whose result depends on a required `training` and a falsy argument."""

    def call(self, x, training, negate=True):
        return (-x if negate else x) * (3.0 if training else 1.5)


class HalvingDropout(layers.Dropout):
    def call(self, x, training=False):
        return super().call(x, training=training) / 2


class Residual(layers.Layer):
    def __init__(self, filters):
        super().__init__()
        self.conv, self.drop = layers.Conv2D(filters, 3, padding="same"), layers.Dropout(0.5)

    def build(self, shape):
        self.conv.build(shape)

    def call(self, x):
        return x + self.drop(self.conv(x))


class Subclassed(keras.Model):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def call(self, x, training=False):
        return self.inner(ops.flip(x, 1), training=training)


def _shared(x):
    conv = layers.Conv2D(x.shape[-1], 3, padding="same", activation="tanh")
    return conv(conv(x))


def _nested(x):
    inner = keras.Sequential([layers.Conv2D(6, 3, activation="relu"), layers.Dropout(0.3)])
    return inner(x, training=False)


def _halves(x):
    first, second = ops.split(x, 2, axis=-1)
    return first - second


def _averaged(x, count):
    return layers.Average()([layers.Dense(count, "softmax")(x) for _ in range(2)])


FRONTS = {
    "none": lambda x: x,
    "random": lambda x: layers.RandomRotation(0.2)(layers.RandomFlip()(x)),
    "nested_random": lambda x: keras.Sequential([layers.RandomZoom(0.3), layers.RandomFlip()])(x),
    "crop": lambda x: layers.CenterCrop(24, 24)(x),
    "lambda": lambda x: layers.Lambda(lambda t: t * 0.5)(x),
    "operators": lambda x: x / 2 - 0.1,
    "resizing": lambda x: layers.Resizing(20, 20)(x),
}
BODIES = {
    "plain": lambda x: layers.MaxPooling2D()(x),
    "batch_norm": lambda x: layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(6, 3)(x))),
    "shared": _shared,
    "nested": _nested,
    "training_argument": lambda x: Gain()(x, training=False, negate=False),
    "dropout_subclass": lambda x: HalvingDropout(0.4)(x),
    "subclassed_layer": lambda x: Residual(x.shape[-1])(x),
    "two_outputs": _halves,
}
# For each head: its layers, and what its outputs still need to become probabilities.
HEADS = {
    "softmax": (lambda x, n: layers.Dense(n, "softmax")(x), None),
    "logits": (lambda x, n: layers.Dense(n)(x), "softmax"),
    "log_softmax": (lambda x, n: layers.Dense(n, "log_softmax")(x), "softmax"),
    "temperature": (lambda x, n: ops.softmax(layers.Dense(n)(x) / 2), None),
    "lambda_softmax": (lambda x, n: layers.Lambda(ops.softmax)(layers.Dense(n)(x)), None),
    "averaged": (_averaged, None),
    "sigmoids": (lambda x, n: layers.Dense(n, "sigmoid")(x), None),
    "binary": (lambda x, n: layers.Dense(1, "sigmoid")(x), None),
    "binary_logit": (lambda x, n: layers.Dense(1)(x), "sigmoid"),
}
WRAPPERS = ("none", "several_heads", "sequential", "subclassed")
_PARTS = {
    "convention": CONVENTIONS,
    "front": FRONTS,
    "body": BODIES,
    "head": HEADS,
    "wrapper": WRAPPERS,
}


@dataclass(frozen=True)
class UserModel:
    """`preprocessing` is what to state. `parts` names what the model is made of."""

    model: keras.Model
    preprocessing: str | Callable
    parts: dict

    @property
    def multi_label(self):
        return self.parts["head"] == "sigmoids"

    def expected(self, crops=CROP):
        """`model.predict` on `uint8` RGB crops, as probabilities: by default, those of PHOTO."""
        x = crops.astype("float32")
        if self.parts["grey"]:
            x = x @ np.float32([[0.299], [0.587], [0.114]])
        outputs = self.model.predict(CONVENTIONS[self.parts["convention"]][1](x), verbose=0)
        outputs = outputs["main"] if isinstance(outputs, dict) else outputs
        if missing := HEADS[self.parts["head"]][1]:
            outputs = keras.activations.get(missing)(outputs).numpy()
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs


def user_model(seed, classes=4, **chosen):
    """A model of random parts. Any nine seeds in a row, from a multiple of nine, use every part.

    `chosen` fixes some: `convention`, `front`, `body`, `head`, `wrapper` or `grey`.
    """
    shuffler, parts = random.Random(seed // 9), {}
    for part, options in _PARTS.items():
        parts[part] = shuffler.sample(list(options), len(options))[seed % 9 % len(options)]
    parts |= chosen
    parts.setdefault("grey", parts["convention"] in ("unit", "tf") and seed % 2 == 0)
    stated, _, size = CONVENTIONS[parts["convention"]]

    keras.utils.set_random_seed(seed)
    shape = (SIDE, SIDE, 1 if parts["grey"] else 3)
    inputs = keras.Input(shape)
    start = keras.initializers.RandomNormal(stddev=0.4 / size)
    x = layers.Conv2D(6, 3, activation="relu", kernel_initializer=start)(
        FRONTS[parts["front"]](inputs)
    )
    x = layers.AveragePooling2D(4)(BODIES[parts["body"]](x))
    x = layers.Dropout(0.5)(layers.Flatten()(x))
    outputs = HEADS[parts["head"]][0](x, classes)
    if parts["wrapper"] == "several_heads":
        outputs = {"main": outputs, "aux": layers.Dense(classes, "softmax")(x)}
    model = keras.Model(inputs, outputs, name=f"user_{seed}")
    if parts["wrapper"] == "sequential":
        model = keras.Sequential([keras.Input(shape), model])
    elif parts["wrapper"] == "subclassed":
        model = Subclassed(model)
        model(np.zeros((1, *shape), "float32"))
    return UserModel(model, stated, parts)
