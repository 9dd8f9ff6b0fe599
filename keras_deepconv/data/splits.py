"""Train, validation and test splits that depend on each photo's content and on nothing else.

A photo's hash decides its side, so copies stay together, and renaming, adding or removing photos
moves no other. Each class is then split in the same shares, give or take chance. The one
exception: a class that chance leaves with nothing in a split gives it a photo.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from keras_deepconv.data.scan import copies
from keras_deepconv.data.source import SPLITS, TEST, TRAIN, VALIDATION, Example
from keras_deepconv.errors import UsageError, require_fraction, some_of, warn

VALIDATION_FRACTION = TEST_FRACTION = 0.15

_Shares = dict[str, float]


def assign_splits(
    examples: Sequence[Example],
    validation_fraction: float = VALIDATION_FRACTION,
    test_fraction: float = TEST_FRACTION,
) -> None:
    """Sets `split` on scanned examples, keeping what the source gave wherever that is enough."""
    require_fraction("validation_fraction", validation_fraction)
    require_fraction("test_fraction", test_fraction)
    if validation_fraction + test_fraction >= 1:
        raise UsageError("`validation_fraction` and `test_fraction` leave nothing to train on.")
    _keep_copies_together(examples)
    plans = _plans({e.split or TRAIN for e in examples}, validation_fraction, test_fraction)
    strata: dict[tuple[str, str], list[str]] = defaultdict(list)
    seen = set()
    for example in sorted(examples, key=lambda example: example.label):
        if example.digest not in seen:
            seen.add(example.digest)
            strata[example.split or TRAIN, example.label].append(example.digest)
    sides: dict[str, str] = {}
    for (given, _), digests in strata.items():
        sides |= _divide(digests, plans[given])
    for example in examples:
        example.split = sides[example.digest]


def _plans(given: set[str], validation: float, test: float) -> dict[str, _Shares]:
    """How each given split is divided. Test comes first, so `validation` does not move it."""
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
        spare = [d for d, side in sides.items() if counts[side] > 1] or [
            d for d, side in sides.items() if SPLITS.index(side) > rank
        ]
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
