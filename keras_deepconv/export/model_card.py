"""A description of an export, as JSON for programs and Markdown for people."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_deepconv import __version__
from keras_deepconv._util import files
from keras_deepconv.detection.models import BoxModel
from keras_deepconv.inference.runtimes.exported import CARD_VERSION
from keras_deepconv.models.kinds import CLASSIFIER, DETECTOR, LOCALIZER
from keras_deepconv.models.saved import LabelledModel

_BOXES = "`labels`, `classes`, `scores`, `boxes` (xmin, ymin, xmax, ymax), best first; `error`"
_FILES = "`image_bytes`: JPEG, PNG, GIF or BMP files"
_SIGNATURES = {
    CLASSIFIER: (
        ("serving_default", _FILES, "`labels`, `classes`, `probabilities`, best first; `error`"),
        ("pixels", "`pixels`: `uint8` RGB, (photos, height, width, 3)", "the same"),
        ("features", "`image_bytes`", "`features`, `error`"),
        ("classify", "`tf.Example` with `image/encoded`", "`classes` (names), `scores`"),
    ),
    LOCALIZER: (("serving_default", _FILES, _BOXES),),
    DETECTOR: (
        ("serving_default", f"{_FILES}; `proposals`: (photos, regions, 4)", _BOXES),
        ("regions", "the same", "`boxes` and `scores` of every region and class; `error`"),
    ),
}


def describe(
    models: Sequence[LabelledModel | BoxModel], protocol: str, accuracy: dict[str, Any] | None
) -> dict[str, Any]:
    classes = models[0].classes
    if accuracy is None and len(models) == 1:
        accuracy = models[0].provenance.get("test")
    return {
        "format_version": CARD_VERSION,
        "keras_deepconv": __version__,
        "protocol": protocol,
        "accuracy": accuracy,
        "models": [
            {key: value for key, value in model.provenance.items() if key != "test"}
            | {"side": model.side, "scale": model.scale}
            for model in models
        ],
        "class_names": list(classes.ids),
        "labels": list(classes.labels),
    }


def write(folder: Path, name: str, card: dict[str, Any]) -> None:
    files.write_text(folder / "model_card.json", files.json_text(card))
    task = card["models"][0].get("task", CLASSIFIER)
    lines = [
        f"# {_plain(name)}",
        "",
        f"An image {task} that uses the {card['protocol']} protocol.",
    ]
    lines += ["", "## Accuracy", "", _accuracy(card["accuracy"]), "", "## Weights", ""]
    for model in card["models"]:
        tuned = f", then trained with the {model['recipe']} recipe" if "recipe" in model else ""
        lines.append(
            "- "
            + _plain(
                f"{model.get('network', 'A Keras model')} from "
                f"{model.get('weights', 'no published weights')}{tuned}. "
                f"Licence: {model.get('license', 'not known')}. "
                f"Credit: {model.get('credit', 'not known')}."
            )
        )
    lines += ["", "Weights trained on ImageNet may fall under its non-commercial terms."]
    lines += ["", "## Signatures", "", "| Signature | Input | Outputs |", "|---|---|---|"]
    lines += [f"| `{key}` | {given} | {returned} |" for key, given, returned in _SIGNATURES[task]]
    lines += ["", "A photo that cannot be read gets its `error` text, empty labels and class -1."]
    lines += ["", "## Classes", ""]
    lines += ["| Index | Name | Label |", "|---|---|---|"]
    for index, names in enumerate(zip(card["class_names"], card["labels"], strict=True)):
        lines.append(f"| {index} | {' | '.join(map(_plain, names))} |")
    files.write_text(folder / "model_card.md", "\n".join(lines) + "\n")


def _accuracy(measured: dict[str, Any] | None) -> str:
    if measured is None:
        return "Not measured. Export with `--data` to measure it."
    if "map" in measured:
        figure = f"Mean average precision {measured['map']:.1%}"
    elif "error" in measured:
        figure = f"Localisation error {measured['error']:.1%}"
    else:
        low, high = measured["top1_interval"]
        figure = f"Top-1 {measured['top1']:.1%} (95% interval {low:.1%} to {high:.1%})"
    return (
        f"{figure} on {measured['images']} held-out photos, with the "
        f"{measured['protocol']} protocol."
    )


def _plain(text: str) -> str:
    """Text that Markdown and HTML show as it is."""
    return re.sub(
        r"[\\`*_\[\]<>|&~$#!]", lambda match: f"&#{ord(match[0])};", files.printable(text)
    )
