"""SHA-256 digests, which identify photos, models and jobs by their content."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of_values(*values: Any) -> str:
    """For values that JSON can hold. The order of a dict's keys does not matter."""
    return digest_of(json.dumps(values, sort_keys=True).encode())


def digest_of_arrays(arrays: Iterable[np.ndarray]) -> str:
    """Covers the arrays' shapes, types and numbers, but not their layout in memory."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.shape} {array.dtype}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
