"""What is in a data set, and what is wrong with it, before any training."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_deepconv._util.files import Location
from keras_deepconv.data.feeding.class_feeds import TrainingFeed
from keras_deepconv.data.feeding.feeds import LabelledPhotos
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.scan import copies, scan
from keras_deepconv.data.source import SPLITS, TRAIN, Example, Source
from keras_deepconv.data.splits import assign_splits
from keras_deepconv.errors import require_choice
from keras_deepconv.images import pictures
from keras_deepconv.images.augmentation import AUGMENTATIONS, PAPER_SIDE, Augmentation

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


def check_classes(
    data: Location, options: DataOptions, output_dir: Location | None, augmentation: str
) -> DataReport:
    """Reads every photo of a classification data set and reports on it."""
    require_choice("augmentation", augmentation, AUGMENTATIONS)
    source = open_source(data, options)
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

    from keras_deepconv.data.feeding.augmenter import Augmenter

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
