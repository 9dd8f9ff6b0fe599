"""Progress goes to standard error, so that standard output holds only results."""

import logging
from collections.abc import Iterable
from typing import Any

log = logging.getLogger("keras_deepconv")


def progress_bar(
    items: Iterable[Any] | None, description: str, total: int | None, unit: str = "photo"
) -> Any:
    """A bar that appears in terminals and notebooks once a job has taken a second."""
    from tqdm.auto import tqdm

    return tqdm(items, description, total, leave=False, unit=unit, delay=1, disable=None)
