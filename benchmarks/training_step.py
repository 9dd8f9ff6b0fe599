"""One float32 step of SGD with momentum at batch 16, beside Keras's `fit` and torchvision."""

import keras
import numpy as np
import torch

from benchmarks import peers, results, timing
from benchmarks.inference import stock_keras
from keras_deepconv import applications, strategies
from keras_deepconv.data.feeding.augmenter import Augmenter
from keras_deepconv.data.feeding.feeds import DEVICE_DRAWS
from keras_deepconv.data.feeding.windows import canvas_side
from keras_deepconv.passes.winograd_rewrite import winograd_for_training
from keras_deepconv.training.drivers import Driver
from keras_deepconv.training.learner import Learner
from keras_deepconv.training.objectives import Classification
from keras_deepconv.training.recipes import RECIPES

BATCH = 16
RANDOM = np.random.default_rng(0)
LABELS = np.arange(BATCH, dtype="int32")


class ReadyFeed:
    batch_size = BATCH

    def blank(self, rows):
        side = canvas_side(224)
        return {
            "images": RANDOM.integers(256, size=(rows, side, side, 3), dtype="uint8"),
            "extents": np.full((rows, 2), side, "int32"),
            "draws": RANDOM.random((rows, DEVICE_DRAWS), "float32"),
            "labels": LABELS,
        }

    def batches(self, *_):
        batch = self.blank(BATCH)
        while True:
            yield batch


def ours(network):
    """Our step also crops, flips and normalises, which the peers' inputs have had done."""
    builder = applications.VGG16 if network == "vgg16" else applications.GoogLeNet
    model = winograd_for_training(builder(weights=None, classifier_activation=None))
    recipe = RECIPES["vgg"].replace(
        batch_size=BATCH, learning_rate=1e-6, weight_decay=0, clip_norm=0, color="none"
    )
    objective = Classification(Augmenter(recipe.augmentation, 224), [1] * 1000)
    learner = Learner(model, objective, recipe, strategies.open_strategy("one_device"), 1000)
    driver = Driver(learner, ReadyFeed(), 0)
    return lambda: (driver.advance(1), learner.totals.numpy())


def with_keras(network, x):
    model = stock_keras(network)
    model.compile(keras.optimizers.SGD(1e-6, 0.9), "sparse_categorical_crossentropy")
    return lambda: model.train_on_batch(x, LABELS)


def with_torchvision(network, x):
    model = peers.torchvision_model(network).train()
    optimizer = torch.optim.SGD(model.parameters(), 1e-6, 0.9, fused=True)
    inputs, labels = torch.from_numpy(x).permute(0, 3, 1, 2), torch.from_numpy(LABELS).long()

    def step():
        optimizer.zero_grad()
        outputs = model(inputs)
        torch.nn.functional.cross_entropy(getattr(outputs, "logits", outputs), labels).backward()
        optimizer.step()

    return step


def main():
    x, rows = RANDOM.normal(0, 50, (BATCH, 224, 224, 3)).astype("float32"), []
    for network in results.WEIGHTS:
        jobs = {
            "ours": ours(network),
            "keras": with_keras(network, x),
            "torch": with_torchvision(network, x),
        }
        found = timing.interleaved(jobs, 7 if network == "googlenet" else 2)
        rows.append([network, *(f"{1000 * seconds / BATCH:.1f}" for seconds in found.values())])
    results.record(
        "training_step", ["Milliseconds an image", "Ours", "Keras", "torchvision"], rows, ("torch",)
    )


if __name__ == "__main__":
    main()
