"""A description of an export, as JSON for programs and as Markdown for people."""

import re
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_deepconv import __version__
from keras_deepconv._util import files
from keras_deepconv.export.job import Card, Settings
from keras_deepconv.inference.runtimes.exported import CARD_VERSION
from keras_deepconv.labels import Classes
from keras_deepconv.models.exports import CARD_FILE
from keras_deepconv.models.kinds import CLASSIFIER
from keras_deepconv.models.thresholds import MULTI_LABEL_KEY, thresholds_of
from keras_deepconv.protocols import Scale

IMAGE_BYTES = "`image_bytes`: JPEG, PNG, GIF or BMP files"
_TEST_SCORES = "test"  # The key of a run's test scores in its model's provenance.

SignatureRow = tuple[str, str, str]  # A signature's name, inputs and outputs, in Markdown.
Scores = dict[str, Any]  # The `headline` of a report.


class DescribedModel(typing.Protocol):
    """What a card needs to know of any kind of model."""

    @property
    def classes(self) -> Classes: ...
    @property
    def provenance(self) -> dict[str, Any]: ...
    @property
    def side(self) -> int: ...
    @property
    def scale(self) -> Scale: ...


def describe(models: Sequence[DescribedModel], protocol: str, settings: Settings) -> Card:
    """The card of an export.

    `accuracy` is only ever this export's own. The test scores of the model's run count as that if
    the export has the same protocol and precision; otherwise they are `original_accuracy`.
    """
    first = models[0]
    tested = first.provenance.get(_TEST_SCORES) if len(models) == 1 else None
    is_as_tested = (
        tested is not None
        and tested.get("protocol") == protocol
        and settings.scales is None
        and settings.precision == "float32"
    )
    thresholds = thresholds_of([model.provenance for model in models], first.classes.ids)
    return {
        "format_version": CARD_VERSION,
        "keras_deepconv": __version__,
        "protocol": protocol,
        "scales": None if settings.scales is None else [int(n) for n in settings.scales],
        "precision": settings.precision,
        "accuracy": tested if is_as_tested else None,
        "original_accuracy": None if is_as_tested else tested,
        "models": [
            {key: value for key, value in model.provenance.items() if key != _TEST_SCORES}
            | {"side": model.side, "scale": model.scale}
            for model in models
        ],
        "class_names": list(first.classes.ids),
        "labels": list(first.classes.labels),
        "thresholds": None if thresholds is None else thresholds.tolist(),
    }


def kind_of(card: Card) -> str:
    """The kind of model in words, such as "classifier"."""
    provenance = card["models"][0]
    kind = provenance.get("task", CLASSIFIER)
    return f"multi-label {kind}" if provenance.get(MULTI_LABEL_KEY) else kind


def write(folder: Path, name: str, card: Card, signatures: Sequence[SignatureRow]) -> None:
    files.write_text(folder / CARD_FILE, files.json_text(card))
    views = f"the {card['protocol']} protocol"
    if card["scales"]:
        views += f" at the scales {', '.join(map(str, card['scales']))}"
    paragraphs = [
        f"# {_plain(name)}",
        f"A {kind_of(card)} of images, in {card['precision']}, that uses {views}.",
        "## Accuracy",
        _accuracy(card),
        "## Weights",
        "\n".join(f"- {_plain(_origin(model))}" for model in card["models"]),
        "Weights trained on ImageNet may fall under its non-commercial terms.",
        "## Signatures",
        _table(("Signature", "Input", "Outputs"), [(f"`{n}`", *rest) for n, *rest in signatures]),
        "A photo that cannot be read gets its `error` text, empty labels and class -1.",
        "## Classes",
        _class_table(card),
    ]
    files.write_text(folder / "model_card.md", "\n\n".join(paragraphs) + "\n")


def _accuracy(card: Card) -> str:
    if card["accuracy"] is not None:
        return _scores_in_words(card["accuracy"])
    text = "Not measured for this export. Export with `--data` to measure it."
    if card["original_accuracy"] is not None:
        original = _scores_in_words(card["original_accuracy"])
        text += f"\n\nThe float32 model that it was made from, as its run tested it: {original}"
    return text


def _scores_in_words(scores: Scores) -> str:
    if scores.get("map") is not None:
        figure = f"Mean average precision {scores['map']:.1%}"
    elif scores.get("error") is not None:
        figure = f"Localisation error {scores['error']:.1%}"
    else:
        low, high = scores["top1_interval"]
        figure = f"Top-1 {scores['top1']:.1%} (95% interval {low:.1%} to {high:.1%})"
    count, protocol = scores["images"], _plain(scores["protocol"])
    if scores.get("held_out"):
        return f"{figure} on {count} held-out photos, with the {protocol} protocol."
    return (
        f"{figure} on {count} photos, with the {protocol} protocol. It is not known whether any "
        "of these photos trained the model."
    )


def _origin(model: dict[str, Any]) -> str:
    text = f"{model.get('network', 'A Keras model')} from "
    text += model.get("weights") or "no published weights"
    if "recipe" in model:
        text += f", then trained with the {model['recipe']} recipe"
    licence, credit = (model.get(key, "not known") for key in ("license", "credit"))
    return f"{text}. Licence: {licence}. Credit: {credit}."


def _class_table(card: Card) -> str:
    columns = {
        "Index": map(str, range(len(card["labels"]))),
        "Name": map(_plain, card["class_names"]),
        "Label": map(_plain, card["labels"]),
    }
    if card["thresholds"] is not None:
        columns["Present from"] = map("{:.3f}".format, card["thresholds"])
    return _table(list(columns), list(zip(*columns.values(), strict=True)))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _plain(text: str) -> str:
    """Escapes `text`, so that Markdown and HTML show it as it is."""
    return re.sub(
        r"[\\`*_\[\]<>|&~$#!]", lambda match: f"&#{ord(match[0])};", files.printable(text)
    )
