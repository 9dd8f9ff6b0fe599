"""Stops TensorFlow from being used in a forked process, where it would hang.

A fork copies TensorFlow's thread pools but not their threads, so work that is queued there never
runs. Imports no TensorFlow.
"""

import contextlib
import os
import sys
from pathlib import Path

from keras_deepconv.errors import UsageError

_THREADS = Path("/proc/self/task")
_owner: int | None = None  # The id of the process that is known to have started TensorFlow.


def require_usable_tensorflow() -> None:
    """Call this before running TensorFlow. After the first call it only compares two numbers.

    Raises:
        UsageError: If this process was forked from one in which TensorFlow had already run.
    """
    global _owner
    if _owner == os.getpid() or not _has_started():
        return
    if _owner is None and _has_its_threads():
        _owner = os.getpid()
        return
    raise UsageError(
        "TensorFlow ran before this process was forked, and would hang here. Build the model in "
        "each worker and run no TensorFlow before the fork (for gunicorn, drop --preload), or "
        'start workers with "spawn", or use a .tflite or .onnx export.'
    )


def _has_started() -> bool:
    # TensorFlow has no public way to ask this without starting.
    module = sys.modules.get("tensorflow.python.eager.context")
    context = getattr(module, "_context", None)
    return getattr(context, "_initialized", False)


def _has_its_threads() -> bool:
    """Finds a fork that happened before this module was imported. Only Linux lists threads."""
    if not _THREADS.is_dir():
        return True
    for thread in _THREADS.iterdir():
        with contextlib.suppress(OSError):  # The thread has just ended.
            if (thread / "comm").read_bytes().startswith(b"tf_"):
                return True
    return False


def _note_owner() -> None:
    with contextlib.suppress(UsageError):
        require_usable_tensorflow()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_note_owner)
