"""Times the input pipeline against torchvision's DataLoader, and on a very large folder."""

import io
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image
from torchvision.transforms import v2

from benchmarks import results, timing
from keras_deepconv._util.parallel import core_count
from keras_deepconv.data.feeding.class_feeds import TrainingFeed
from keras_deepconv.data.feeding.feeds import LabelledPhotos
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.scan import scan
from keras_deepconv.images.augmentation import Augmentation
from tests.support.tfds_sets import build_tfds

BATCH, EPOCHS = 50, 5
ORIGINALS = sorted((results.SHARED / "imagenet_fullsize").glob("*.JPEG"))


def write_photos(root, contents, count):
    for number in range(count):
        path = root / str(number % 10) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents[number % len(contents)] + str(number).encode())
    return root


def as_jpeg(path, size):
    file = io.BytesIO()
    Image.open(path).convert("RGB").resize(size, Image.BICUBIC).save(file, "JPEG", quality=92)
    return file.getvalue()


def torchvision_rate(folder):
    """Antialiased bilinear resizing as in ours, with whichever of its decoders is faster."""
    crop = v2.RandomResizedCrop(224, antialias=True)
    ways = [
        {"transform": v2.Compose([crop, v2.PILToTensor()])},
        {"transform": crop, "loader": lambda path: torchvision.io.decode_image(path, "RGB")},
    ]

    def rate(way):
        photos = torchvision.datasets.ImageFolder(folder, **way)
        loader = torch.utils.data.DataLoader(
            photos, BATCH, True, num_workers=core_count(), multiprocessing_context="fork"
        )
        return len(photos) / timing.seconds(lambda: sum(1 for _ in loader))

    return max(map(rate, ways))


def our_rates(source):
    """Images a second with no cache, over five cached epochs, and over the last four of those."""
    indices = {name: index for index, name in enumerate(source.class_names)}
    photos = LabelledPhotos(source, scan(source).readable, indices)

    def seconds(epochs, **options):
        feed = TrainingFeed(photos, Augmentation("area"), 224, BATCH, **options)
        batches = feed.batches()
        return [
            timing.seconds(lambda: sum(1 for _ in itertools.islice(batches, feed.steps_per_epoch)))
            for _ in range(epochs)
        ]

    plain, cached = seconds(1, cache_bytes=0), seconds(EPOCHS)
    return [len(photos.examples) / np.mean(times) for times in (plain, cached, cached[1:])]


LARGE_FOLDER = """
import itertools, sys, time
from keras_deepconv.images.augmentation import Augmentation
from keras_deepconv.data.feeding import class_feeds, feeds
from keras_deepconv.data import opening, scan, splits
def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) / 256
start = time.perf_counter()
source = opening.open_source(sys.argv[1])
examples = scan.scan(source, decode=False).readable
splits.assign_splits(examples)
split = time.perf_counter() - start
examples = scan.scan(source).readable
checked = time.perf_counter() - start - split
photos = feeds.LabelledPhotos(source, examples, dict.fromkeys(source.class_names, 0))
batches = class_feeds.TrainingFeed(photos, Augmentation(), 32, 100, cache_bytes=0).batches()
memory = [megabytes() for n, _ in zip(range(1000), batches) if n in (100, 999)]
open(sys.argv[2], "w").write(" ".join(f"{x:.1f}" for x in (split, checked, *memory)))
"""


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        small = write_photos(scratch / "small", [path.read_bytes() for path in ORIGINALS], 5000)
        large = write_photos(
            scratch / "large", [as_jpeg(p, (4000, 3000)) for p in ORIGINALS[:10]], 200
        )
        theirs = {folder: torchvision_rate(folder) for folder in (small, large)}
        build_tfds(small, scratch / "tfds")
        cases = {
            "5,000 ImageNet JPEGs": (small, open_source(small)),
            "The same in TFDS": (
                small,
                open_source("tfds:local_photos", DataOptions(scratch / "tfds")),
            ),
            "200 photos of 12 megapixels": (large, open_source(large)),
        }
        rows = [
            [
                label,
                f"{theirs[folder]:.0f}",
                *(f"{rate:.0f} ({rate / theirs[folder]:.1f}x)" for rate in our_rates(source)),
            ]
            for label, (folder, source) in cases.items()
        ]
        results.record(
            "input_pipeline",
            ["Images a second", "torchvision", "Cache off", "Cache on, five epochs", "Cache full"],
            rows,
            ("torchvision", "pillow"),
        )

        tiny = io.BytesIO()
        Image.fromarray(np.zeros((40, 48, 3), "uint8")).save(tiny, "JPEG")
        many = write_photos(scratch / "many", [tiny.getvalue()], 100_000)
        timing.fresh_process(sys.executable, LARGE_FOLDER, many, scratch / "figures")
        labels = (
            "Listing, hashing and splitting, s",
            "Decoding each once to check it, s",
            "Memory after streaming 10,000, MB",
            "Memory after streaming 100,000, MB",
        )
        rows = [
            list(row) for row in zip(labels, (scratch / "figures").read_text().split(), strict=True)
        ]
        results.record("large_folder", ["100,000 small files", ""], rows)


if __name__ == "__main__":
    main()
