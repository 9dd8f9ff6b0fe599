"""Rebuilds GoogLeNet's Table 3 and VGG's Tables 3 to 6 for any weights and labelled photos.

    python examples/paper_tables.py --data=imagenet/val --googlenet=imagenet \\
        --vgg vgg16 imagenet --vgg vgg19 imagenet

Repeat `--googlenet` for an ensemble. A run folder can take the place of a network's weights.
"""

import argparse
import functools
from collections.abc import Callable, Sequence
from typing import Any

from tabulate import tabulate

import keras_deepconv

Member = tuple[str, str]  # A network and its weights.
Errors = Callable[[tuple[Member, ...], str], tuple[float, float]]
VGG_METHODS = ("dense_multiscale", "crops150", "dense_and_crops")


def tables(data: str, googlenets: list[str], vggs: list[tuple[str, str]]) -> dict[str, list]:
    """Each table's title with its rows, the header first. The figures are errors, in percent."""

    @functools.cache  # Several tables share a row.
    def errors(members: tuple[Member, ...], protocol: str) -> tuple[float, float]:
        models, weights = zip(*members, strict=True)
        report: Any = keras_deepconv.evaluate(models, data, weights, protocol=protocol)
        return 100 - 100 * report.top1, 100 - 100 * report.top5

    result = {}
    if googlenets:
        members = tuple(("googlenet", weights) for weights in googlenets)
        result["GoogLeNet, Table 3"] = googlenet_table(errors, members)
    members = tuple((network, weights) for network, weights in vggs)
    if members:
        singles = [(member,) for member in members]
        result["VGG, Table 3: one test scale"] = vgg_table(errors, singles, ["dense"])
        result["VGG, Table 4: several test scales"] = vgg_table(errors, singles, VGG_METHODS[:1])
        result["VGG, Table 5: evaluation methods"] = vgg_table(errors, singles, VGG_METHODS)
    if len(members) > 1:
        result["VGG, Table 6: fusion"] = vgg_table(errors, [members], VGG_METHODS)
    return result


def googlenet_table(errors: Errors, members: tuple[Member, ...]) -> list[list]:
    """The top-5 error of one model and of the whole ensemble, with 1, 10 and 144 crops."""
    rows: list[list] = [["Models", "Crops", "Cost", "Top-5 error", "Against the first"]]
    _, baseline = errors(members[:1], "center")
    for count in sorted({1, len(members)}):
        for crops, protocol in ((1, "center"), (10, "crops10"), (144, "crops144")):
            _, top5 = errors(members[:count], protocol)
            rows.append([count, crops, count * crops, top5, top5 - baseline])
    return rows


def vgg_table(
    errors: Errors, ensembles: Sequence[tuple[Member, ...]], protocols: Sequence[str]
) -> list[list]:
    """The errors of each ensemble under each protocol."""
    rows: list[list] = [["Networks", "Method", "Top-1 error", "Top-5 error"]]
    for members in ensembles:
        name = " + ".join(f"{network} {weights}" for network, weights in members)
        rows += [[name, protocol, *errors(members, protocol)] for protocol in protocols]
    return rows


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
