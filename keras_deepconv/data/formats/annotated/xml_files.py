"""Reads XML without expanding entities or opening anything that the file refers to."""

from pathlib import Path
from typing import Any

from lxml import etree

from keras_deepconv.errors import DataError, first_line

Element = Any  # lxml has no type annotations.

_FLAGS = {
    **dict.fromkeys(("", "0", "false", "no", "unspecified"), False),
    **dict.fromkeys(("1", "true", "yes"), True),
}


def read_xml(path: Path, most_bytes: int) -> Element:
    """The root element. Tags are in lower case and have no namespace."""
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        if path.stat().st_size > most_bytes:
            raise DataError(f"{path} is past the limit of {most_bytes // 2**20} MB for this XML.")
        root = etree.fromstring(path.read_bytes().lstrip(), parser)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except etree.XMLSyntaxError as error:
        raise DataError(f"{path} is not valid XML ({first_line(error)}).") from error
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and (declarations.entities() or list(root.iter(etree.Entity))):
        raise DataError(f"{path} uses XML entities, which are not expanded; write their text out.")
    for element in root.iter():
        tag = element.tag
        if "}" in tag or not tag.islower():
            element.tag = tag.rpartition("}")[2].lower()
    return root


class Fields:
    """The texts of an element's children. `place` says where the element is, for messages."""

    def __init__(self, element: Element, place: str) -> None:
        self.place = place
        self._children: dict[str, list[Element]] = {}
        for child in element:
            self._children.setdefault(child.tag, []).append(child)

    def text(self, tag: str) -> str:
        """The text of the child called `tag`; empty if there is none."""
        values = {_text_of(child) for child in self._children.get(tag, ())}
        if len(values) > 1:
            raise DataError(f"{self.place} has more than one {tag}; keep one.")
        return values.pop() if values else ""

    def inside(self, tag: str) -> "Fields":
        """The children of the child called `tag`."""
        children = self._children.get(tag, ())
        return Fields([inner for child in children for inner in child], self.place)


def read_flag(text: str, name: str, place: str) -> bool:
    """A yes or no as labelling tools write it. `name` and `place` say where it stands."""
    spelled = text.strip().lower().removesuffix(".0")
    if spelled not in _FLAGS:
        raise DataError(f"{place}: {name} must be 0 or 1, and is {text!r}.")
    return _FLAGS[spelled]


def _text_of(element: Element) -> str:
    text = "".join(element.itertext()) if len(element) else element.text
    return (text or "").strip()
