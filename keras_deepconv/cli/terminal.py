"""Shows our own progress and warnings on the terminal, and hides other libraries' messages."""

import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_deepconv._util.files import printable
from keras_deepconv._util.progress import log
from keras_deepconv.errors import DeepconvWarning


def say(message: str) -> None:
    """Writes a line to standard error without breaking a progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(message), sys.stderr)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextlib.contextmanager
def tidy(verbose: bool) -> Iterator[None]:
    """Keeps standard output free for the result while a command works.

    Other libraries' warnings and log messages are hidden too, unless `verbose` is true.
    """
    handler = _Handler()
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        if not verbose:
            stack.enter_context(_without_native_messages())
            warnings.simplefilter("ignore")
            for name in ("tensorflow", "absl", "huggingface_hub", "tf2onnx", "matplotlib"):
                logging.getLogger(name).addFilter(_drop)
                stack.callback(logging.getLogger(name).removeFilter, _drop)
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        warnings.simplefilter("default", DeepconvWarning)
        warnings.showwarning = _show_warning
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        stack.callback(log.setLevel, log.level)
        stack.callback(setattr, log, "propagate", log.propagate)
        log.setLevel(logging.INFO)
        log.propagate = False
        yield


def _drop(_: logging.LogRecord) -> bool:
    return False


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}")


@contextlib.contextmanager
def _without_native_messages() -> Iterator[None]:
    """Hides what TensorFlow's C++ code writes to file descriptor 2, whatever its log level.

    That descriptor is pointed at the null device, and Python writes to a copy of the original.
    """
    if (
        sys.stderr is not sys.__stderr__
    ):  # The caller has redirected it, as a notebook or test does.
        yield
        return
    with (
        os.fdopen(os.dup(2), "w", 1, errors="backslashreplace") as terminal,
        Path(os.devnull).open("w") as nowhere,
    ):
        os.dup2(nowhere.fileno(), 2)
        try:
            with contextlib.redirect_stderr(terminal):
                yield
        finally:
            os.dup2(terminal.fileno(), 2)
