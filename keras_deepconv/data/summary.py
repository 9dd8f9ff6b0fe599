"""Says what was read, at the start of every training command."""

from collections import Counter
from collections.abc import Sequence

from keras_deepconv._util.progress import log
from keras_deepconv.data.source import SPLITS, Example, Source


def log_summary(source: Source, examples: Sequence[Example], class_names: Sequence[str]) -> None:
    """Logs the classes and the split sizes of `examples`, which have been scanned and split."""
    sizes = Counter(example.split for example in examples)
    listed = ", ".join(f"{sizes[split]} {split}" for split in SPLITS)
    log.info("%s: %d class(es); photos: %s.", source.location, len(class_names), listed)
