"""The lists of networks and of recipes."""

import dataclasses
import json
from collections.abc import Mapping, Sequence

from keras_deepconv.cli.flags.flag import as_text
from keras_deepconv.cli.output import Result
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.weights.records import Weights


def models_result(catalogue: Mapping[str, Sequence[Weights]]) -> Result:
    rows: list[tuple[str | None, ...]] = []
    for network, records in catalogue.items():
        if not records:
            rows.append((network, None, None, None, None, None))
        for weights in records:
            names, score = " or ".join(weights.names), weights.scores[0]
            top1, top5 = f"{score.top1:.1f}", f"{score.top5:.1f}"
            rows.append((network, names, top1, top5, weights.license, weights.credit))
    return Result(
        [
            {"model": network, "weights": [dataclasses.asdict(record) for record in records]}
            for network, records in catalogue.items()
        ],
        ("model", "weights", "top-1", "top-5", "licence", "credit"),
        rows,
        [
            "Accuracy is as published, in percent, on centre crops of ImageNet's validation set.",
            "vgg-a, vgg-b, vgg-d and vgg-e are other names for vgg11, vgg13, vgg16 and vgg19.",
        ],
    )


def recipes_result(chosen: Sequence[Recipe]) -> Result:
    """A column for each recipe. The JSON of a single recipe is a file that `--recipe` reads."""
    columns = [recipe.settings() for recipe in chosen]
    rows = [
        (setting, *(_text(column[setting]) for column in columns))
        for setting in columns[0]
        if setting != "name"
    ]
    saved = [json.loads(recipe.to_json()) for recipe in chosen]
    header = ("setting", *(recipe.name for recipe in chosen))
    return Result(saved[0] if len(saved) == 1 else saved, header, rows)


def _text(value: object) -> str:
    if isinstance(value, float):
        return str(value)  # With all of its digits, since 0.99999 must not become 1.
    return "default" if value is None else as_text(value)
