"""Asks TF Serving about photos over REST, with the standard library alone.

python examples/rest_client.py http://localhost:8501/v1/models/flowers a.jpg b.png
"""

import base64
import json
import sys
import urllib.request
from pathlib import Path


def predict(model_url: str, photos: list[bytes]) -> list[dict]:
    """One dict for each photo: `labels`, `classes`, `probabilities` and `error`."""
    instances = [{"b64": base64.b64encode(photo).decode()} for photo in photos]
    body = json.dumps({"instances": instances}).encode()
    with urllib.request.urlopen(f"{model_url}:predict", body, timeout=60) as reply:
        return json.load(reply)["predictions"]


if __name__ == "__main__":
    url, *paths = sys.argv[1:]
    for path, row in zip(paths, predict(url, [Path(p).read_bytes() for p in paths]), strict=True):
        print(path, row["error"] or f"{row['labels'][0]} {row['probabilities'][0]:.3f}")
