"""Says what was read from a data set, and whether it can be trained on."""

from collections import Counter
from collections.abc import Sequence

from keras_deepconv._util.files import printable
from keras_deepconv._util.progress import log
from keras_deepconv.data.source import SPLITS, TEST, TRAIN, VALIDATION, Example, Source
from keras_deepconv.errors import some_of

_MOST_CLASSES_LISTED = 10


def log_summary(source: Source, examples: Sequence[Example], class_names: Sequence[str]) -> None:
    """Logs the layout, the classes, the split and the files that were left out.

    Args:
        source: The data set.
        examples: Its readable photos, already split.
        class_names: The classes that training will use.
    """
    sizes = Counter(example.split for example in examples)
    listed_sizes = ", ".join(f"{sizes[split]} {split}" for split in SPLITS)
    listed_classes = some_of(class_names, _MOST_CLASSES_LISTED)
    if source.is_multi_label:
        listed_classes += "; a photo can have several"
    lines = [
        f"Read {source.location} as {source.layout}.",
        f"{len(class_names)} class(es): {listed_classes}.",
        f"Photos: {listed_sizes}. Split: {split_origin(source, examples)}.",
    ]
    if source.unlabelled:
        count, names = len(source.unlabelled), some_of(source.unlabelled, 3)
        lines.append(f"Left out {count} photo(s) with no label: {names}.")
    if source.ignored:
        count, names = len(source.ignored), some_of(source.ignored, 3)
        lines.append(f"Ignored {count} other file(s): {names}.")
    for line in lines:
        log.info("%s", printable(line))


def split_origin(source: Source, examples: Sequence[Example]) -> str:
    """Says which splits of `examples` came with the data, and how the others were made."""
    given = source.given_splits()
    if not given:
        return "made from a hash of each photo's content"
    origin = f"{_joined(given)} from {source.split_origin or 'the data set'}"
    made = {example.split for example in examples if example.split} - given
    if TRAIN in made:
        origin += "; the photos with no split are for training"
    held_out = made - {TRAIN}
    if held_out == {TEST} and VALIDATION in given:
        origin += "; half of validation became the test split"
    elif held_out:
        origin += f"; {_joined(held_out)} taken from train by a hash of each photo's content"
    return origin


def training_problems(
    source: Source, examples: Sequence[Example], least_classes: int = 2
) -> list[str]:
    """The reasons why a data set cannot be trained on, each a full sentence.

    Args:
        source: The data set.
        examples: Its readable photos, already split.
        least_classes: How many classes the model needs.
    """
    labels: set[str] = set()
    trained: set[str] = set()
    for example in examples:
        names = source.labels_of(example)
        labels.update(names)
        if example.split == TRAIN:
            trained.update(names)
    if not labels:
        return [f"{source.location} has no readable photo with a label."]
    problems = []
    if untrained := sorted(labels - trained):
        problems.append(f"{source.location} has no training photos of class {some_of(untrained)}.")
    if len(labels) < least_classes:
        needed = "two" if least_classes == 2 else least_classes
        problems.append(
            f"Training needs {needed} classes; {source.location} has only "
            f"{some_of(sorted(labels))}."
        )
    return problems


def _joined(splits: set[str]) -> str:
    *others, last = sorted(splits, key=SPLITS.index)
    return f"{', '.join(others)} and {last}" if others else last
