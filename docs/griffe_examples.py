"""Makes the API page show each docstring's "Example:" as code.

Griffe reads a section as interactive Python only if its title is "Examples:". Under any other
title, Markdown would turn `>>>` into nested quotations.
"""

import re
from typing import Any

import griffe


class ExampleSections(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring is not None:
            obj.docstring.value = re.sub(r"(?m)^Example:$", "Examples:", obj.docstring.value)
