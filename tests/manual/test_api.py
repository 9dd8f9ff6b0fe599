"""What docs/api.md shows: where it imports from, and whether its docstrings are complete."""

import ast
import dataclasses
import doctest
import inspect
import operator
import re
import textwrap

import pytest

import keras_deepconv
from keras_deepconv import errors
from tests.support.samples import ROOT, run_python

SHOWN = re.findall(r"^::: keras_deepconv\.(\S+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
PUBLIC_MODULES = ("applications", "layers", "losses", "passes")
# Whatever takes one of these opens a file, which can be missing or damaged.
OPENS_FILES = {"data", "photos", "weights", "output_dir"}


def resolve(path):
    return operator.attrgetter(path)(keras_deepconv)


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("keras_deepconv")


def public_methods(cls):
    """Ours only. Keras documents the methods that a layer or a loss overrides."""
    foreign = {name for base in cls.__mro__ if not is_ours(base) for name in vars(base)}
    return {
        name: member
        for name, member in inspect.getmembers(cls, inspect.isroutine)
        if not name.startswith("_") and name not in foreign and is_ours(member)
    }


def sections(text):
    """The sections of a Google-style docstring, by title."""
    return dict(re.findall(r"^(\w+):\n((?:(?: {4}.*)?\n)+)", f"{text}\n", re.MULTILINE))


def entries(section):
    """The description of each name in an Args or Attributes section."""
    found = re.findall(r"^ {4}\*{0,2}(\w+):(.*(?:\n {5,}.*)*)", section, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in found}


def can_raise(function):
    if not is_ours(function) or function.__code__.co_filename.startswith("<"):
        return False  # It is another library's, or `dataclass` wrote it.
    nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    raised = [ast.unparse(node) for node in nodes if isinstance(node, ast.Raise)]
    called = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
    signature = inspect.signature(function)
    returns_its_errors = "ImageError" in str(signature.return_annotation)
    return (
        any("NotImplementedError" not in statement for statement in raised)
        or any("require_" in name for name in called)
        or (bool(OPENS_FILES & set(signature.parameters)) and not returns_its_errors)
    )


def gaps(thing, text):
    """What the docstring `text` of a function, a method or a class lacks."""
    found = sections(text)
    described = entries(found.get("Args", "")) | entries(found.get("Attributes", ""))
    if inspect.isclass(thing):
        code = [thing.__init__, getattr(thing, "__post_init__", None)]
        takes_arguments = dataclasses.is_dataclass(thing) or is_ours(thing.__init__)
        parameters = inspect.signature(thing.__init__).parameters if takes_arguments else {}
        if dataclasses.is_dataclass(thing):  # A field is described by the class that adds it.
            for base in thing.__mro__[1:]:
                inherited = entries(sections(inspect.getdoc(base)).get("Attributes", ""))
                described = inherited | described
        returns = False
    else:
        code, parameters = [thing], inspect.signature(thing).parameters
        returns = inspect.signature(thing).return_annotation not in (None, "None")

    lacking = [f"`{name}`" for name in parameters if name != "self" and not described.get(name)]
    lacking += [
        f"`{name}` in place"
        for name, words in described.items()
        if re.match("As (in|for) `", words)
    ]
    if returns and not found.keys() & {"Returns", "Yields"}:
        lacking.append("Returns")
    if any(can_raise(function) for function in code) and "Raises" not in found:
        lacking.append("Raises")
    examples = doctest.DocTestParser().get_examples(found.get("Example", ""))
    if not examples:
        lacking.append("Example")
    for example in examples:
        ast.parse(example.source)
        names = re.findall(r"(?<!from )keras_deepconv\.(\w+)", example.source)
        lacking += [f"the name {name}" for name in names if name not in keras_deepconv.__all__]
    return lacking


def docstring(thing):
    text = inspect.getdoc(thing) or ""
    if inspect.isclass(thing) and is_ours(thing.__init__) and thing.__init__.__doc__:
        text += f"\n\n{inspect.getdoc(thing.__init__)}"  # The API page joins the two.
    return text


def test_the_page_shows_every_public_name_and_each_imports_from_where_it_says():
    at_the_top = {path for path in SHOWN if "." not in path}
    assert at_the_top == set(keras_deepconv.__all__) - set(PUBLIC_MODULES)
    for path in SHOWN:
        *modules, name = path.split(".")
        assert resolve(path).__name__ == name
        if modules:
            assert len(modules) == 1 and modules[0] in PUBLIC_MODULES
            assert name in resolve(modules[0]).__all__
    kinds = inspect.getmembers(errors, lambda kind: inspect.isclass(kind) and is_ours(kind))
    assert {name for name, _ in kinds} <= at_the_top


def test_type_checkers_and_the_api_page_see_the_same_names_as_python():
    tree = ast.parse(inspect.getsource(keras_deepconv))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    seen = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    assert seen.keys() == set(keras_deepconv.__all__)
    assert all(resolve(name).__module__ == seen[name] for name in seen.keys() - {*PUBLIC_MODULES})


def test_the_package_and_its_light_names_load_no_tensorflow():
    code = (
        "import sys\n"
        "from keras_deepconv import Augmentation, Box, DeepconvWarning, ImageError, Recipe\n"
        "from keras_deepconv import MultiLabelPrediction, Weights, list_models, read_photo\n"
        "print({'tensorflow', 'keras'} & set(sys.modules))"
    )
    assert run_python(code) == "set()\n"


@pytest.mark.parametrize("path", SHOWN)
def test_a_docstring_has_every_argument_and_returns_raises_and_an_example(path):
    thing = resolve(path)
    members = {path: thing}
    if inspect.isclass(thing):
        members |= {f"{path}.{name}": method for name, method in public_methods(thing).items()}
    lacking = {name: gaps(member, docstring(member)) for name, member in members.items()}
    report = "; ".join(
        f"{name} lacks {', '.join(found)}" for name, found in lacking.items() if found
    )
    assert not report, report


def test_an_incomplete_docstring_is_noticed():
    def load(data: str, size: int, side: int) -> int:
        """Loads.

        Args:
            data: The photos.
            side: As in `train`.
        """

    load.__module__ = "keras_deepconv"
    expected = ["`size`", "`side` in place", "Returns", "Raises", "Example"]
    assert gaps(load, docstring(load)) == expected


@pytest.mark.parametrize(
    "path",
    [
        *(path for path in SHOWN if path.startswith(("layers.", "losses."))),
        *(f"applications.{name}" for name in ("GoogLeNet", "VGG", "VGG11", "decode_predictions")),
        *("layers.RandomCrop.transform", "layers.RandomFlip.transform"),
        *("layers.RandomCrop.for_inference", "list_models", "Weights"),
    ],
)
def test_an_example_that_needs_no_files_gives_what_it_shows(path):
    names = {"keras_deepconv": keras_deepconv}
    test = doctest.DocTestParser().get_doctest(docstring(resolve(path)), names, path, None, 0)
    outcome = doctest.DocTestRunner(verbose=False).run(test)
    assert outcome.attempted and not outcome.failed
