"""The packages that come only with the `all` extra."""

import importlib
import os
from typing import Any

from keras_deepconv.errors import UsageError


def missing_extra(package: str, purpose: str) -> UsageError:
    return UsageError(
        f"{purpose} needs {package}, which comes with this package's `all` extra: "
        'pip install ".[all]" in its folder.'
    )


def require_extra(module: str, purpose: str) -> Any:
    # ONNX Runtime reports to Microsoft unless this is set before it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(module.split(".")[0], purpose) from error
