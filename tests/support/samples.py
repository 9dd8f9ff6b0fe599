"""Real data from the shared folder, and small made-up photos and models."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared" / "data"
CAFFEMODEL = SHARED / "weights" / "bvlc_googlenet.caffemodel"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")

COLORS = {"blue": (40, 60, 220), "green": (40, 200, 60), "red": (220, 50, 40)}


def noise(height, width, seed=0, channels=3):
    return np.random.default_rng(seed).integers(256, size=(height, width, channels), dtype="uint8")


def blobs(height, width, seed=0):
    """Smooth random colours, which survive JPEG and resizing."""
    return np.asarray(Image.fromarray(noise(6, 7, seed)).resize((width, height), Image.BICUBIC))


def ramp(height, width):
    """Red is x and green is y, each from 0 to 255 across the picture."""
    y, x = np.meshgrid(np.arange(height) + 0.5, np.arange(width) + 0.5, indexing="ij")
    return np.stack([x / width * 255, y / height * 255, 0 * x], -1).round().astype("uint8")


def encoded(pixels, form="PNG", **options):
    file = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file, form, **options)
    return file.getvalue()


def with_orientation(upright, orientation, form="JPEG", little_endian=False):
    """`upright` stored as a camera would store it, from the EXIF standard's definitions."""
    stored = {
        1: upright,
        2: upright[:, ::-1],
        3: upright[::-1, ::-1],
        4: upright[::-1],
        5: upright.transpose(1, 0, 2),
        6: np.rot90(upright, 1),
        7: upright[::-1, ::-1].transpose(1, 0, 2),
        8: np.rot90(upright, -1),
    }[orientation]
    exif = Image.Exif()
    exif.endian = "<" if little_endian else ">"
    exif[0x010F], exif[0x0112] = "a camera", orientation
    return encoded(
        np.ascontiguousarray(stored), form, exif=exif.tobytes(), quality=98, subsampling=0
    )


def write_color_photos(root, count=12, names=tuple(COLORS), size=(48, 40), first=0):
    """Class folders of noisy photos, each class in its own colour."""
    for index, (name, color) in enumerate(zip(names, COLORS.values(), strict=False)):
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(first, first + count):
            pixels = 0.7 * np.array(color) + 0.3 * blobs(size[1], size[0], 1000 * index + number)
            Image.fromarray(pixels.astype("uint8")).save(root / name / f"{number:03}.jpg")
    return root


def shape_photo(kind, center, radius=36, size=(256, 256), seed=0):
    image = Image.fromarray(blobs(size[1], size[0], seed) // 8 + 40)
    box = [center[0] - radius, center[1] - radius, center[0] + radius, center[1] + radius]
    draw = ImageDraw.Draw(image)
    (draw.ellipse if kind == "circle" else draw.rectangle)(box, fill="white")
    return image


def small_model(classes=3, side=64, seed=0, activation="softmax"):
    """VGG's shape in miniature, with a stride of 32 and answers that depend on the photo."""
    import keras

    keras.utils.set_random_seed(seed)
    x = inputs = keras.Input((side, side, 3))
    for block in range(5):
        x = keras.layers.Conv2D(8, 3, padding="same", activation="relu", name=f"conv{block}")(x)
        x = keras.layers.MaxPooling2D(name=f"pool{block}")(x)
    x = keras.layers.Dense(16, "relu", name="hidden")(keras.layers.Flatten()(x))
    x = keras.layers.Dropout(0.5)(x)
    start = keras.initializers.RandomNormal(stddev=0.03)
    outputs = keras.layers.Dense(classes, activation, kernel_initializer=start, name="top")(x)
    return keras.Model(inputs, outputs, name="small")


def run_python(code, *arguments, **environment):
    """Runs `code` in a new process and returns what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        cwd=ROOT,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def command(*arguments):
    return [sys.executable, "-m", "keras_deepconv", *map(str, arguments)]


def run_command(*arguments, **environment):
    return subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=900,
    )
