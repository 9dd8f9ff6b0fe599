"""A SavedModel for TF Serving, which takes encoded photos and runs any protocol or ensemble."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv.errors import ExportError
from keras_deepconv.export import model_card, saved_model, self_check
from keras_deepconv.export.accuracy import measured_accuracy
from keras_deepconv.export.job import Export, Settings
from keras_deepconv.export.publishing import ServedModel, ServingFolder
from keras_deepconv.export.signatures import Signatures
from keras_deepconv.images.reading import read_photo
from keras_deepconv.inference.averaging import class_order
from keras_deepconv.inference.served.session import session
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.models.thresholds import thresholds_of
from keras_deepconv.passes.features import descriptor_protocol
from keras_deepconv.passes.optimizing import optimize
from keras_deepconv.protocols import (
    CENTER,
    Protocol,
    find_protocol,
    protocol_for,
    reported_protocol,
)

_DEFAULT_TOP_K = 5


def write(models: Sequence[LabelledModel], settings: Settings) -> Export:
    first = models[0]
    asked = find_protocol(settings.protocol or "center", settings.scales)
    protocols = [
        protocol_for(model.name, descriptor_protocol(model.graph), model.scale, asked)
        for model in models
    ]
    orders = [class_order(first.classes, m.classes, (first.name, m.name)) for m in models]
    thresholds = thresholds_of([model.provenance for model in models], first.classes.ids)
    card = model_card.describe(models, reported_protocol(protocols, asked).name, settings)
    folder = ServingFolder(settings, card)
    if settings.data is not None:
        card["accuracy"] = measured_accuracy(models, asked, settings)

    # Any number of classes can be present in one photo, so a multi-label model returns them all.
    default_top_k = _DEFAULT_TOP_K if thresholds is None else len(first.classes)
    rewritten = [_rewritten(model, settings) for model in models]
    signatures = Signatures(
        rewritten, protocols, orders, settings.top_k or default_top_k, thresholds
    )
    short_side = protocols[0].short_sides(first.side)[0]
    endpoints = signatures.endpoints()
    table = _signature_table(is_multi_label=thresholds is not None)
    served = ServedModel(
        endpoints=endpoints,
        variables=[variable for model in rewritten for variable in model.graph.variables],
        warmup_requests=_requests(endpoints, self_check.sample_jpeg(short_side)),
        signature_table=[row for row in table if row[0] in endpoints],
        check=lambda draft: _check(draft, endpoints, models, protocols, orders, settings.precision),
    )
    return folder.publish(served, card)


def _rewritten(model: LabelledModel, settings: Settings) -> LabelledModel:
    graph = optimize(model.graph, settings.device or "cpu", settings.precision)
    # A signature returns only the best classes, so all of them are compared here.
    self_check.require_same_network(model, graph, settings.precision)
    return dataclasses.replace(model, graph=graph)


def _requests(signatures: Collection[str], *photos: bytes) -> dict[str, dict[str, Any]]:
    """For each signature, the photos under the name of its input."""
    examples = [saved_model.as_example(photo).SerializeToString() for photo in photos]
    requests: dict[str, dict[str, Any]] = {
        "serving_default": {"image_bytes": list(photos)},
        "pixels": {"pixels": np.stack([read_photo(photo) for photo in photos])},
        "features": {"image_bytes": list(photos)},
        "classify": {"inputs": examples},
    }
    return {name: requests[name] for name in signatures}


def _signature_table(is_multi_label: bool) -> list[model_card.SignatureRow]:
    outputs = "`labels`, `classes`, `probabilities`"
    if is_multi_label:
        outputs += ", `present`"
    return [
        ("serving_default", model_card.IMAGE_BYTES, f"{outputs}, best first; `error`"),
        ("pixels", "`pixels`: `uint8` RGB, (photos, height, width, 3)", "the same"),
        ("features", "`image_bytes`", "`features`, `error`"),
        ("classify", "`tf.Example` with `image/encoded`", "`classes` (names), `scores`"),
    ]


def _check(
    folder: Path,
    signatures: Collection[str],
    models: Sequence[LabelledModel],
    protocols: Sequence[Protocol],
    orders: Sequence[Sequence[int]],
    precision: str,
) -> None:
    """Every signature of the written files must answer as the untouched models do."""
    # A photo that is half as large again as needed also tests the resizing.
    short_side = CENTER.for_scale(models[0].scale).short_sides(models[0].side)[0]
    photos = self_check.sample_photos(short_side * 3 // 2)
    if any(protocol.view_count > 1 for protocol in protocols):
        photos = photos[:1]
    expected = self_check.expected_answers(models, protocols, orders, photos)
    requests = _requests(signatures, *(self_check.encoded(photo, "PNG") for photo in photos))
    with session(folder) as call:
        answers = {name: call(name, inputs) for name, inputs in requests.items()}
        bad_row = call("serving_default", [b"not a photo"])

    answers["classify"] = {
        "probabilities": answers["classify"]["scores"],
        "classes": answers["serving_default"]["classes"],
    }
    comparison = self_check.Comparison.for_models(models, precision)
    for name in ("serving_default", "pixels", "classify"):
        found, classes = answers[name]["probabilities"], answers[name]["classes"]
        best_classes = np.argsort(-expected, axis=1)[:, : classes.shape[1]]
        # The first shows that the classes have their own probabilities, the second that they
        # are the best. Comparing the classes themselves would fail on a tie.
        for columns in (classes, best_classes):
            comparison.require_same(f"The signature {name}", found, expected, columns)
    if "features" in answers and not np.isfinite(answers["features"]["features"]).all():
        raise ExportError("The signature features gives NaN or infinity; nothing was published.")
    if not bad_row["error"][0]:
        raise ExportError("The export gives no error for a bad file; nothing was published.")
