"""A training step on a user's own model, beside that of Keras's `fit`.

Both sides get the same arrays, optimiser and batch size, and no augmentation. Each step's time
includes its input. The first epoch, which traces the step, is left out.
"""

import itertools
import statistics
import sys
import time

import keras
import numpy as np

import keras_deepconv
from benchmarks import results
from keras_deepconv.applications import inception_module

BATCH, CLASSES, EPOCHS, ROUNDS = 32, 10, 4, 2


class EpochTimes(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.seconds = []

    def on_epoch_begin(self, epoch, logs=None):
        self._start = time.perf_counter()

    def on_epoch_end(self, epoch, logs=None):
        self.seconds.append(time.perf_counter() - self._start)


def small_inception(side):
    x = inputs = keras.Input((side, side, 3))
    x = keras.layers.Conv2D(32, 3, padding="same", activation="relu")(x)
    for stage in "abc":
        x = keras.layers.MaxPooling2D()(x)
        x = inception_module(x, 16, 24, 32, 4, 8, 8, name=stage, batch_norm=True)
    x = keras.layers.GlobalAveragePooling2D()(x)
    return keras.Model(inputs, keras.layers.Dense(CLASSES, "softmax")(x))


def application(name):
    builder = getattr(keras.applications, name)
    return lambda side: builder(input_shape=(side, side, 3), weights=None, classes=CLASSES)


def with_fit(model, images, labels):
    times = EpochTimes()
    model.compile(keras.optimizers.AdamW(1e-4), "sparse_categorical_crossentropy", metrics=["acc"])
    model.fit(images.astype("float32"), labels, BATCH, EPOCHS, verbose=0, callbacks=[times])
    return [seconds / len(images) for seconds in times.seconds[1:]]


def with_ours(model, images, labels, folder):
    history = keras_deepconv.train(
        model,
        (images, labels),
        folder,
        preprocessing="rgb",
        optimizer="adamw",
        learning_rate=1e-4,
        augmentation="none",
        batch_size=BATCH,
        epochs=EPOCHS,
        validation_fraction=0,
        test_fraction=0,
    ).history
    return [1 / row["images_per_second"] for row in history[1:]]


def steps(scratch):
    models = {
        "Three Inception modules": (small_inception, 32, 60),
        "MobileNetV3Small": (application("MobileNetV3Small"), 96, 30),
        "ResNet50": (application("ResNet50"), 64, 6),
    }
    rows, folders = [], (scratch / str(number) for number in itertools.count())
    for name, (build, side, batches) in models.items():
        images = np.random.default_rng(0).integers(256, size=(batches * BATCH, side, side, 3))
        images, labels = images.astype("uint8"), np.arange(len(images)) % CLASSES
        ours, theirs = [], []
        for _ in range(ROUNDS):
            ours += with_ours(build(side), images, labels, next(folders))
            theirs += with_fit(build(side), images, labels)
        ours, theirs = (1000 * BATCH * statistics.median(times) for times in (ours, theirs))
        rows.append([name, side, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}x"])
    header = ["Milliseconds a step, AdamW", "Side", "Ours", "`fit`", "Speed-up"]
    results.record("own_models", header, rows)


if __name__ == "__main__":
    results.run_parts((steps,), sys.argv[1:])
