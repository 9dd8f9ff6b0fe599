"""A model behind TF Serving's REST API. Imports no TensorFlow."""

import base64
import json
import math
import numbers
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import requests

from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.files import printable
from keras_deepconv.errors import ServingError, UsageError
from keras_deepconv.inference.served.served_model import (
    CARD_SIGNATURE,
    Rejected,
    Row,
    ServedModel,
)

DEFAULT_TIMEOUT = 60.0
_MODEL_PATH = re.compile(
    r"(.*/v1/models/[^/:]+(/versions/\d+|/labels/[^/:]+)?)(:predict|/metadata)?/?"
)
_BAD_REQUEST, _NOT_FOUND = 400, 404
# A server that is loading a version, or a proxy in front of it, answers with these for a moment.
_RETRIES = requests.adapters.Retry(
    2,
    read=False,
    status_forcelist=(502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
    backoff_factor=0.5,
    respect_retry_after_header=False,
)


class RestModel(ServedModel):
    """Opening it asks the server for the model card."""

    library = "tf_serving"

    def __init__(self, address: str, timeout: float | None) -> None:
        self._timeout = DEFAULT_TIMEOUT if timeout is None else timeout
        if not (isinstance(self._timeout, numbers.Real) and 0 < self._timeout < math.inf):
            raise UsageError(f"`timeout` must be a number of seconds; received {timeout!r}.")
        url, self.name = _predict_url(address)
        self._url: str = url
        super().__init__(self.name, self._card_text())

    def digest(self) -> str:
        return digest_of_values(self.name, self.card)

    def call(self, rows: Sequence[Row]) -> list[Row]:
        instances = [{key: _as_json(value) for key, value in row.items()} for row in rows]
        return self._predict("serving_default", instances)

    def _card_text(self) -> str | None:
        try:
            (card,) = self._predict(CARD_SIGNATURE, [""])
        except Rejected:  # An export of release 0.2.0 has no such signature.
            return None
        if isinstance(card, dict):
            card = card.get("card")
        return card if isinstance(card, str) else None

    def _predict(self, signature: str, instances: list[Any]) -> list[Any]:
        response = self._post({"signature_name": signature, "instances": instances})
        try:
            body = json.loads(response.content)
        except ValueError:
            body = None
        body = body if isinstance(body, dict) else {}
        if response.status_code != requests.codes.ok or "error" in body:
            raise self._failure(response, body)
        predictions = body.get("predictions")
        if not isinstance(predictions, list) or len(predictions) != len(instances):
            raise ServingError(
                f"{self.name} did not answer as TF Serving does, with a prediction for each photo."
            )
        return predictions

    def _post(self, request: dict[str, Any]) -> requests.Response:
        # A session for each request is safe in any thread, and after a fork.
        with requests.Session() as connection:
            connection.mount(self._url, requests.adapters.HTTPAdapter(max_retries=_RETRIES))
            try:
                # A redirect would send the photos to a place that the user did not name.
                return connection.post(
                    self._url, json=request, timeout=self._timeout, allow_redirects=False
                )
            except requests.Timeout as error:
                raise ServingError(
                    f"{self.name} did not answer within {self._timeout:g} seconds. Raise "
                    "`timeout`, or lower `batch_size`."
                ) from error
            except requests.RequestException as error:
                raise ServingError(
                    f"Cannot reach {self.name} ({type(error).__name__}). Check that TF Serving is "
                    "running, and that this is its REST port, which is usually 8501."
                ) from error

    def _failure(self, response: requests.Response, body: dict[str, Any]) -> ServingError:
        reason = printable(
            str(body.get("error") or response.reason).strip().partition("\n")[0][:300]
        )
        if response.status_code == _BAD_REQUEST:
            return Rejected(reason.rstrip("."))
        message = f"{self.name} answered {response.status_code}: {reason.rstrip('.')}."
        if response.status_code == _NOT_FOUND:
            message += " The model's name is the one in its `models.config`."
        return ServingError(message)


def _predict_url(address: str) -> tuple[str, str]:
    """Where to send requests, and a name for messages, which leaves out any password or token."""
    try:
        parts = urlsplit(address)
        path = _MODEL_PATH.fullmatch(parts.path) if parts.hostname and parts.port != 0 else None
    except ValueError:
        path = None
    if path is None:
        raise UsageError(
            "As an address, `model` must name a model on TF Serving's REST port, as in "
            "http://localhost:8501/v1/models/flowers."
        )
    name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path[1]}"
    return parts._replace(path=f"{path[1]}:predict", fragment="").geturl(), name


def _as_json(value: bytes | np.ndarray) -> Any:
    return {"b64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value.tolist()
