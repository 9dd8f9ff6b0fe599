"""How many planted wrong labels and planted copies `check` finds, with GoogLeNet."""

import dataclasses
import sys

import numpy as np
from PIL import Image

import keras_deepconv
from benchmarks import results
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.scan import scan
from keras_deepconv.models.arguments import choose_one
from keras_deepconv.training.label_checks.features import photo_features
from keras_deepconv.training.label_checks.suspects import rank_suspects

WRONG_SHARE, REPEATS, COPIES = 0.05, 5, 40


def share_of_wrong_labels_found(folder):
    source = open_source(folder)
    examples = scan(source).readable
    features = photo_features(
        choose_one("googlenet", results.CAFFEMODEL, "check"), source, examples
    )
    count, found = round(WRONG_SHARE * len(examples)), 0
    for seed in range(REPEATS):
        random, changed = np.random.default_rng(seed), list(examples)
        rows = random.choice(len(examples), count, replace=False)
        for row in rows:
            others = [name for name in source.class_names if name != examples[row].label]
            changed[row] = dataclasses.replace(examples[row], label=str(random.choice(others)))
        listed = {one["file"] for one in rank_suspects(features, changed)[: 2 * count]}
        found += sum(examples[row].name in listed for row in rows)
    return found / (count * REPEATS)


def copies_found(folder, scratch):
    """How many of the planted copies are listed, and how many other pairs."""
    pairs = [(path, path.parent.name) for path in sorted(folder.glob("*/*.jpg"))]
    copies = []
    for number, (path, label) in enumerate(pairs[:: len(pairs) // COPIES][:COPIES]):
        copies.append((scratch / f"copy-{folder.name}-{number}.jpg", label))
        Image.open(path).convert("RGB").reduce(2).save(copies[-1][0], quality=85)
    data = {"train": pairs, "test": copies}
    report = keras_deepconv.check(data, model="googlenet", weights=results.CAFFEMODEL)
    planted = sum(one["split"] == "test" for one in report.near_duplicates)
    return planted, len(report.near_duplicates) - planted


def planted(scratch):
    rows = []
    for name in ("flowers", "trashnet"):
        share = share_of_wrong_labels_found(results.SHARED / name)
        copies, others = copies_found(results.SHARED / name, scratch)
        rows.append([name, f"{100 * share:.0f}", f"{copies} of {COPIES}", others])
    header = ["GoogLeNet", "Wrong labels found, %", "Copies found", "Other pairs listed"]
    results.record("wrong_labels", header, rows)


if __name__ == "__main__":
    results.run_parts((planted,), sys.argv[1:])
