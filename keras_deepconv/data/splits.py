"""Train, validation and test splits that depend only on the content of each photo.

A photo's hash decides its split. So copies stay together, and renaming, adding or removing photos
moves no other photo. Each class is split in the same shares, apart from chance. There is one
exception: if chance leaves a class with no photo in some split, one of its photos is moved there.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from keras_deepconv.data.scan import copies
from keras_deepconv.data.source import SPLITS, TEST, TRAIN, VALIDATION, Example, MultiLabelExample
from keras_deepconv.errors import UsageError, require_fraction, some_of, warn

VALIDATION_FRACTION = TEST_FRACTION = 0.15

_Shares = dict[str, float]


def assign_splits(
    examples: Sequence[Example],
    validation_fraction: float = VALIDATION_FRACTION,
    test_fraction: float = TEST_FRACTION,
) -> None:
    """Sets `split` on scanned examples. It keeps given splits, and makes the missing ones."""
    require_fraction("validation_fraction", validation_fraction)
    require_fraction("test_fraction", test_fraction)
    if validation_fraction + test_fraction >= 1:
        raise UsageError("`validation_fraction` and `test_fraction` leave nothing to train on.")
    _keep_copies_together(examples)
    plans = _plans({e.split or TRAIN for e in examples}, validation_fraction, test_fraction)
    strata_of = _rarest_labels(examples)
    strata: dict[tuple[str, str], list[str]] = defaultdict(list)
    seen = set()
    for example in sorted(examples, key=lambda example: example.label):
        if example.digest not in seen:
            seen.add(example.digest)
            stratum = strata_of.get(example.digest, example.label)
            strata[example.split or TRAIN, stratum].append(example.digest)
    sides: dict[str, str] = {}
    for (given, _), digests in strata.items():
        sides |= _divide(digests, plans[given])
    _train_on_every_label(examples, sides)
    for example in examples:
        example.split = sides[example.digest]


def _rarest_labels(examples: Sequence[Example]) -> dict[str, str]:
    """The rarest label of each multi-label photo, by digest. The photo is split with that class.

    Taking each combination of labels for a class would put every unique combination in training,
    and a third of each combination of three photos in the test split.
    """
    several = [example for example in examples if isinstance(example, MultiLabelExample)]
    counts = Counter(label for example in several for label in example.labels)
    return {
        example.digest: min(example.labels, key=lambda name: (counts[name], name), default="")
        for example in sorted(several, key=lambda example: example.label)
    }


def _train_on_every_label(examples: Sequence[Example], sides: dict[str, str]) -> None:
    """Moves a multi-label photo to training if one of its labels has no photo there.

    Photos that the data set itself holds out never move.
    """
    movable = [
        example
        for example in examples
        if isinstance(example, MultiLabelExample) and example.split in (None, TRAIN)
    ]
    trained = {label for e in movable if sides[e.digest] == TRAIN for label in e.labels}
    for example in sorted(movable, key=lambda example: example.digest):
        if not trained.issuperset(example.labels):
            sides[example.digest] = TRAIN
            trained.update(example.labels)


def _plans(given: set[str], validation: float, test: float) -> dict[str, _Shares]:
    """The shares into which each given split is divided.

    The test share comes first, so that changing `validation` moves no test photo.
    """
    plans = {split: {split: 1.0} for split in SPLITS}
    if TRAIN not in given:
        return plans
    if VALIDATION not in given:
        test = 0.0 if TEST in given else test
        plans[TRAIN] = {TEST: test, VALIDATION: validation, TRAIN: 1 - test - validation}
    elif TEST not in given and test:
        # Photos held out on purpose (other patients, other days) make a fairer test than a slice
        # of the training folder would.
        plans[VALIDATION] = {TEST: 0.5, VALIDATION: 0.5}
    return plans


def _divide(digests: list[str], shares: _Shares) -> dict[str, str]:
    """The split of each photo of one class, by digest."""
    bounds, low = {}, 0.0
    for split, share in shares.items():
        if share:
            bounds[split] = (low, low + share)
            low += share
    places = {digest: int(digest[:12], 16) / 16**12 * low for digest in digests}
    sides = {
        digest: next(split for split, (_, high) in bounds.items() if place < high)
        for digest, place in places.items()
    }
    counts = Counter(sides.values())
    for rank, split in enumerate(SPLITS):  # With too few photos for all, training comes first.
        if split not in bounds or counts[split]:
            continue
        spare = [digest for digest, side in sides.items() if counts[side] > 1]
        if not spare:
            spare = [digest for digest, side in sides.items() if SPLITS.index(side) > rank]
        if spare:
            middle = sum(bounds[split]) / 2
            moved = min(spare, key=lambda digest: abs(places[digest] - middle))
            counts[sides[moved]] -= 1
            counts[split] += 1
            sides[moved] = split
    return sides


def _keep_copies_together(examples: Sequence[Example]) -> None:
    """A copy of a held-out photo in the training folder is held out too."""
    moved = []
    for group in copies(examples):
        strictest = max((example.split or TRAIN for example in group), key=SPLITS.index)
        for example in group:
            if (example.split or TRAIN) != strictest:
                moved.append(example.name)
                example.split = strictest
    if moved:
        warn(f"Held out {len(moved)} byte-identical copies of held-out photos: {some_of(moved)}.")
