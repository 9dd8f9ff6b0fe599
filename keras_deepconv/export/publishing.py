"""Publishes any kind of model as the next version of a folder that TF Serving watches."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras

from keras_deepconv._util.progress import log
from keras_deepconv.errors import UsageError, some_of, warn
from keras_deepconv.export import model_card, saved_model, serving_files, versions
from keras_deepconv.export.job import Card, Export, Settings
from keras_deepconv.export.saved_model import Endpoints
from keras_deepconv.export.signatures import card_endpoint
from keras_deepconv.inference.served.served_model import CARD_INPUT, CARD_SIGNATURE
from keras_deepconv.models.exports import CARD_FILE, EXTRAS, GRAPH_FILE, newest_number


@dataclass(frozen=True)
class ServedModel:
    """Everything about a SavedModel that depends on the kind of model.

    Attributes:
        warmup_requests: For each signature, a batch for each of its inputs.
        signature_table: The signatures as the model card describes them.
        check: Raises an ExportError if the SavedModel in the given folder answers wrongly.
        example_inputs: What the printed `curl` line sends beside the photo.
    """

    endpoints: Endpoints
    variables: Sequence[keras.Variable]
    warmup_requests: Mapping[str, Mapping[str, Any]]
    signature_table: Sequence[model_card.SignatureRow]
    check: Callable[[Path], None]
    example_inputs: Mapping[str, Any] | None = None


class ServingFolder:
    """The base folder of one served model.

    Creating this object writes nothing. It refuses an export that does not belong in the folder,
    before any work is done.
    """

    def __init__(self, settings: Settings, card: Card) -> None:
        self._base, self._target = settings.output_dir, settings.target
        if (self._base / GRAPH_FILE).exists():
            raise UsageError(f"`output_dir` {self._base} is one version; give the folder above it.")
        self._name = serving_files.served_as(self._base, settings.name).name
        if (served := self._served_card()) is not None:
            self._compare(served, card, is_confirmed=settings.name is not None)

    def publish(self, served: ServedModel, card: Card) -> Export:
        log.info("Exporting, and checking the result.")
        endpoints = {**served.endpoints, CARD_SIGNATURE: card_endpoint(json.dumps(card))}
        requests = {**served.warmup_requests, CARD_SIGNATURE: {CARD_INPUT: [b""]}}

        def fill(draft: Path) -> None:
            saved_model.write(draft, endpoints, served.variables)
            served.check(draft)
            serving_files.write_warmup(draft / EXTRAS, self._name, requests)
            model_card.write(draft / EXTRAS, self._name, card, served.signature_table)

        path = versions.publish(self._base, fill)
        serving_files.write_config(self._base, self._name)
        # The commands follow the file as it now stands, even if another export has just made it.
        entry = serving_files.served_as(self._base, self._name, must_match=False)
        docker = serving_files.docker_command(self._base, entry)
        curl = serving_files.curl_command(entry.name, served.example_inputs)
        return Export(str(path), self._target, entry.name, docker, curl)

    def _served_card(self) -> Card | None:
        """The card of the newest version, unless there is none or another tool exported it."""
        version = self._base / str(newest_number(self._base))
        try:
            return json.loads((version / EXTRAS / CARD_FILE).read_bytes())
        except (OSError, ValueError):
            return None

    def _compare(self, served: Card, new: Card, is_confirmed: bool) -> None:
        """A running server switches to a new version at once, so its clients must still work."""
        old_kind, new_kind = model_card.kind_of(served), model_card.kind_of(new)
        old_classes, new_classes = served["class_names"], new["class_names"]
        if old_kind != new_kind:
            change = f"a {old_kind}, and this model is a {new_kind}"
        elif set(old_classes).isdisjoint(new_classes):
            change = f"the classes {some_of(old_classes)}, and this model has none of them"
        else:
            if old_classes != new_classes:
                warn(
                    f"The classes differ from those that {self._base} serves now. Clients that "
                    "read `labels` keep working; those that read `classes` need the new numbers."
                )
            return
        if not is_confirmed:
            raise UsageError(
                f"{self._base} serves {change}. A running server would switch to it. Choose a new "
                f"`output_dir`, or pass `name={self._name}` to replace that model on purpose."
            )
