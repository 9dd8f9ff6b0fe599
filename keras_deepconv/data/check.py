"""Reports what is in a data set, and what is wrong with it, before any training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv.data.feeding.class_feeds import TrainingFeed
from keras_deepconv.data.feeding.feeds import LabelledPhotos
from keras_deepconv.data.scan import Scan, copies
from keras_deepconv.data.source import SPLITS, TRAIN, Example, Source
from keras_deepconv.data.splits import assign_splits
from keras_deepconv.data.summary import split_origin, training_problems
from keras_deepconv.images import pictures
from keras_deepconv.images.augmentation import AUGMENTATIONS, PAPER_SIDE, Augmentation

CONTACT_SHEET = "contact_sheet.png"
_SAMPLES = 24


@dataclass(frozen=True)
class DataReport:
    """What `check` found in a data set.

    Attributes:
        images: The number of readable photos that training would use.
        classes: How many of those photos have each class.
        splits: For each class, how many photos training would put in each split.
        imbalance: The size of the largest class divided by that of the smallest.
        unreadable: The `file` and the `reason` for each photo that cannot be read.
        duplicates: Groups of byte-identical files.
        conflicts: The groups among those whose labels differ, as `{file: label}`.
        ignored: Files that are hidden, are not photos, or are results of this package.
        contact_sheet: The path of the sheet of sample photos, if one was drawn.
        layout: How the files were found to be arranged.
        split_origin: Which splits came with the data, and how the others were made.
        multi_label: Whether a photo can have several classes.
        unlabelled: Photos that are left out because nothing gives them a label.
        problems: The reasons why the data cannot be trained on. It is empty if there are none.

    Example:
        >>> report = keras_deepconv.check("photos")
        >>> report.layout, report.splits, report.problems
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
    layout: str
    split_origin: str
    multi_label: bool
    unlabelled: list[str]
    problems: list[str]


def with_contact_sheet(
    report: DataReport, source: Source, found: Scan, folder: Path | None, augmentation: str | None
) -> DataReport:
    """Draws some training photos into `folder`, if there is one, and adds the path to `report`."""
    if folder is None or not found.readable:
        return report
    augmentation = augmentation or ("whole" if source.is_multi_label else "finetune")
    # People check a data set, mend it and check it again, so its earlier sheet may be replaced.
    output = OutputFolder(folder, digest_of_values("check", source.location, augmentation))
    with output.claimed([CONTACT_SHEET]):
        training = [example for example in found.readable if example.split == TRAIN]
        crops, labels = _samples(source, training or found.readable, AUGMENTATIONS[augmentation])
        title = f"Training samples with the {augmentation} augmentation"
        with output.writing(CONTACT_SHEET) as draft:
            pictures.contact_sheet(draft, crops, labels, title)
    return replace(report, contact_sheet=str(output.path / CONTACT_SHEET))


def describe(source: Source, scan: Scan, least_classes: int = 2) -> DataReport:
    """Splits the scanned photos as training would, and reports on them without a contact sheet.

    Args:
        source: The data set.
        scan: Its scan. This function sets `split` on the readable photos.
        least_classes: How many classes training needs.
    """
    examples = scan.readable
    assign_splits(examples)
    by_split = Counter(
        (label, example.split) for example in examples for label in source.labels_of(example)
    )
    splits = {name: {s: by_split[name, s] for s in SPLITS} for name in source.class_names}
    classes = {name: sum(sizes.values()) for name, sizes in splits.items()}
    class_sizes = [size for size in classes.values() if size]
    groups = copies(examples)
    return DataReport(
        images=len(examples),
        classes=classes,
        splits=splits,
        imbalance=max(class_sizes, default=0) / min(class_sizes, default=1),
        unreadable=[{"file": error.name, "reason": error.reason} for error in scan.unreadable],
        duplicates=[[example.name for example in group] for group in groups],
        conflicts=[
            {example.name: example.label for example in group}
            for group in groups
            if len({example.label for example in group}) > 1
        ],
        ignored=list(source.ignored),
        contact_sheet=None,
        layout=source.layout,
        split_origin=split_origin(source, examples),
        multi_label=source.is_multi_label,
        unlabelled=list(source.unlabelled),
        problems=training_problems(source, examples, least_classes),
    )


def _samples(
    source: Source, examples: Sequence[Example], augmentation: Augmentation
) -> tuple[list[np.ndarray], list[list[str]]]:
    """Some photos as training would see them, and the labels of each."""
    import keras

    from keras_deepconv.data.feeding.augmenter import Augmenter

    indices = {label: index for index, label in enumerate(source.class_names)}
    photos = LabelledPhotos(source, examples, indices)
    count = min(_SAMPLES, len(examples))
    batch = next(TrainingFeed(photos, augmentation, PAPER_SIDE, count, cache_bytes=0).batches())
    crops = keras.ops.convert_to_numpy(Augmenter(augmentation, PAPER_SIDE)(batch))
    if source.is_multi_label:
        chosen = [np.flatnonzero(targets) for targets in batch["label_sets"]]
    else:
        chosen = list(batch["labels"][:, None])
    labels = [[source.class_names[index] for index in row.tolist()] for row in chosen]
    return list(crops.clip(0, 255).astype(np.uint8)), labels
