"""Rebuilds GoogLeNet's Table 3 and VGG's Tables 3 to 6 for any weights and labelled photos.

    python examples/paper_tables.py --data=imagenet/val --googlenet=imagenet \\
        --vgg vgg16 imagenet --vgg vgg19 imagenet

Repeat `--googlenet` for an ensemble. A run folder can take the place of a network's weights.
"""

import argparse
import functools
from typing import Any

from tabulate import tabulate

import keras_deepconv


def tables(data: str, googlenets: list[str], vggs: list[tuple[str, str]]) -> dict[str, list]:
    """Each table's title with its rows, the header first. Figures are errors, in percent."""

    @functools.cache
    def score(members: tuple, protocol: str) -> Any:
        models, weights = zip(*members, strict=True)
        return keras_deepconv.evaluate(models, data, weights, protocol=protocol)

    def errors(members: list, protocol: str) -> list[float]:
        found = score(tuple(members), protocol)
        return [100 - 100 * found.top1, 100 - 100 * found.top5]

    result: dict[str, list] = {}
    if members := [("googlenet", weights) for weights in googlenets]:
        rows = [
            [count, crops, count * crops, errors(members[:count], protocol)[1]]
            for count in sorted({1, len(members)})
            for crops, protocol in ((1, "center"), (10, "crops10"), (144, "crops144"))
        ]
        header = ["Models", "Crops", "Cost", "Top-5 error", "Against the first"]
        result["GoogLeNet, Table 3"] = [header, *([*row, row[3] - rows[0][3]] for row in rows)]

    methods = ("dense_multiscale", "crops150", "dense_and_crops")
    singles = [[tuple(vgg)] for vgg in vggs]
    layouts = {
        "VGG, Table 3: one test scale": (singles, ("dense",)),
        "VGG, Table 4: several test scales": (singles, methods[:1]),
        "VGG, Table 5: evaluation methods": (singles, methods),
        "VGG, Table 6: fusion": ([list(map(tuple, vggs))] if len(vggs) > 1 else [], methods),
    }
    for title, (ensembles, protocols) in layouts.items():
        if ensembles:
            result[title] = [["Networks", "Method", "Top-1 error", "Top-5 error"]] + [
                [" + ".join(map(" ".join, members)), protocol, *errors(members, protocol)]
                for members in ensembles
                for protocol in protocols
            ]
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True)
    parser.add_argument("--googlenet", action="append", default=[], metavar="WEIGHTS")
    parser.add_argument(
        "--vgg", action="append", default=[], nargs=2, metavar=("NETWORK", "WEIGHTS")
    )
    given = parser.parse_args()
    for title, rows in tables(given.data, given.googlenet, given.vgg).items():
        print(f"{title}\n{tabulate(rows, 'firstrow', floatfmt='.2f')}\n")
