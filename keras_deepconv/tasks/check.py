"""What is in a data set, and what is wrong with it, before any training."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_deepconv import pictures
from keras_deepconv.augmentation import AUGMENTATIONS, PAPER_SIDE, Augmentation
from keras_deepconv.data.class_feeds import TrainingFeed
from keras_deepconv.data.feeds import LabelledPhotos
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.scan import copies, scan
from keras_deepconv.data.source import SPLITS, TRAIN, Example, Source
from keras_deepconv.data.splits import assign_splits
from keras_deepconv.errors import require_choice
from keras_deepconv.files import Location

_SAMPLES = 24


@dataclass(frozen=True)
class DataReport:
    """The state of a data set.

    Attributes:
        classes: Readable photos in each class.
        splits: For each class, how many photos training would put in each split.
        imbalance: The largest class's size over the smallest's.
        duplicates: Groups of byte-identical files.
        conflicts: The groups among those whose labels differ, as `{file: label}`.
        ignored: Files that are hidden, not photos, or without a label.
    """

    images: int
    classes: dict[str, int]
    splits: dict[str, dict[str, int]]
    imbalance: float
    unreadable: list[dict[str, str]]
    duplicates: list[list[str]]
    conflicts: list[dict[str, str]]
    ignored: list[str]
    contact_sheet: str | None


def check(
    data: Location,
    *,
    output_dir: Location | None = None,
    augmentation: str = "googlenet",
    data_dir: Location | None = None,
) -> DataReport:
    """Reads every photo of `data` and reports on it.

    Args:
        data: A folder of class folders, a CSV of `file,label`, or `tfds:NAME`.
        output_dir: Where to write `contact_sheet.png`, a sample of photos as training sees them.
        augmentation: For that sheet: "googlenet", "vgg", "vgg-384", "vgg-jitter" or "light".
        data_dir: Where TFDS keeps its data sets.
    """
    require_choice("augmentation", augmentation, AUGMENTATIONS)
    source = open_source(data, data_dir)
    found = scan(source)
    examples = found.readable
    assign_splits(examples)
    counts = Counter(example.label for example in examples)
    by_split = Counter((example.label, example.split) for example in examples)
    groups = copies(examples)
    sheet = None
    if output_dir is not None and examples:
        sheet = Path(output_dir) / "contact_sheet.png"
        training = [example for example in examples if example.split == TRAIN] or examples
        _draw_samples(sheet, source, training, AUGMENTATIONS[augmentation], augmentation)
    return DataReport(
        images=len(examples),
        classes={name: counts[name] for name in source.class_names},
        splits={name: {s: by_split[name, s] for s in SPLITS} for name in source.class_names},
        imbalance=max(counts.values(), default=0) / min(counts.values(), default=1),
        unreadable=[{"file": error.name, "reason": error.reason} for error in found.unreadable],
        duplicates=[[example.name for example in group] for group in groups],
        conflicts=[
            {example.name: example.label for example in group}
            for group in groups
            if len({example.label for example in group}) > 1
        ],
        ignored=list(source.ignored),
        contact_sheet=str(sheet) if sheet else None,
    )


def _draw_samples(
    path: Path, source: Source, examples: list[Example], augmentation: Augmentation, name: str
) -> None:
    import keras

    from keras_deepconv.data.augmenter import Augmenter

    indices = {label: index for index, label in enumerate(source.class_names)}
    photos = LabelledPhotos(source, examples, indices)
    count = min(_SAMPLES, len(examples))
    batch = next(TrainingFeed(photos, augmentation, PAPER_SIDE, count, cache_bytes=0).batches())
    crops = keras.ops.convert_to_numpy(Augmenter(augmentation, PAPER_SIDE)(batch))
    pictures.contact_sheet(
        path,
        list(crops.clip(0, 255).astype(np.uint8)),
        [[source.class_names[index]] for index in batch["labels"]],
        f"Training samples with the {name} augmentation",
    )
