"""Stops TensorFlow from being used in a forked process, where it would hang.

A fork copies TensorFlow's thread pools but not their threads, so work that is queued there never
runs. It never starts TensorFlow itself.
"""

import contextlib
import functools
import os
import sys
import threading

from keras_deepconv.errors import UsageError

_SECONDS_FOR_A_SMALL_JOB = 10  # It takes a hundredth of this, unless it never runs.
_owner: int | None = None  # The id of the process that is known to have started TensorFlow.


def require_usable_tensorflow() -> None:
    """Call this before running TensorFlow. After the first call it only compares two numbers.

    Raises:
        UsageError: If this process was forked from one in which TensorFlow had already run.
    """
    global _owner
    if _owner == os.getpid() or not _has_started():
        return
    if _owner is None and _has_its_threads(os.getpid()):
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


@functools.cache
def _has_its_threads(process_id: int) -> bool:
    """Finds a fork that happened before this module was imported, by giving the threads a job."""
    import tensorflow as tf

    def give_job() -> None:
        with tf.device("CPU:0"):
            ones = tf.ones((256, 256))
            # Two large independent ops need both the inter-op and the intra-op threads.
            tf.function(lambda x: tf.matmul(x, x) + tf.matmul(x + 1, x), autograph=False)(ones)

    job = threading.Thread(target=give_job, daemon=True)
    job.start()
    job.join(_SECONDS_FOR_A_SMALL_JOB)
    return not job.is_alive()


def _note_owner() -> None:
    with contextlib.suppress(UsageError):
        require_usable_tensorflow()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_note_owner)
