"""The commands and programs of the README and the manual, as they are written there.

They run in one folder, page after page, on a few photos and for one epoch. Published weights that
cannot be fetched here have stand-ins.
"""

import dataclasses
import re
import shlex
import shutil

import keras
import numpy as np
import pytest

from keras_deepconv import read_photo
from keras_deepconv.applications import assemble
from keras_deepconv.cli.commands import COMMANDS
from keras_deepconv.cli.invocation import read_invocation
from keras_deepconv.cli.main import main
from keras_deepconv.networks import registry
from keras_deepconv.training.recipes import RECIPES
from keras_deepconv.weights import catalog
from keras_deepconv.weights.formats import read_checkpoint
from tests.support.samples import CAFFEMODEL, ROOT, SHARED, needs_shared
from tests.support.small_sets import link_cells, link_flowers

MANUAL = re.findall(r": (\w+\.md)", (ROOT / "mkdocs.yml").read_text())
PAGES = ["README.md", *(f"docs/{name}" for name in MANUAL), "saved_models/README.md"]
_BLOCK = re.compile(
    r"(only its flags\. -->\s*)?^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE
)


def blocks(page):
    return _BLOCK.findall((ROOT / page).read_text())


def commands(text):
    """The arguments of each of our commands. `.ci/run` runs the README's that install."""
    text = text.replace("$DATA", "".join(re.findall(r'^DATA="(.*)"', text, re.MULTILINE)))
    lines = re.findall(r"^keras-deepconv (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("docs")
    link_flowers(root / "photos", 7)
    link_cells(root / "voc", 8)
    for name in ("new_photos", "more_photos", "folder"):
        (root / name / "roses").mkdir(parents=True)
        shutil.copy(max((SHARED / "flowers/roses").iterdir()), root / name / "roses")
    (root / "imagenet/val/n11939491").mkdir(parents=True)
    daisy = min((SHARED / "flowers/daisy").iterdir())
    for name in ("a.jpg", "photo.jpg", "imagenet/val/n11939491/a.jpg"):
        shutil.copy(daisy, root / name)
    return root


@pytest.fixture
def stand_ins(monkeypatch):
    fetch = assemble.fetch_checkpoint

    def stand_in(record, include_top):
        if record.network == "googlenet":
            return read_checkpoint(CAFFEMODEL)
        found = fetch(
            catalog.find_weights(registry.request_for("vgg16"), "torchvision"), include_top
        )
        blocks = (3, 4, 5) if record.network == "vgg19" else ()
        more = {f"block{n}_conv4": found.layers[f"block{n}_conv3"] for n in blocks}
        return dataclasses.replace(found, layers=found.layers | more)

    monkeypatch.setattr(assemble, "fetch_checkpoint", stand_in)
    post_init = type(RECIPES["vgg"]).__post_init__

    def one_epoch(recipe):
        object.__setattr__(recipe, "epochs", 1)
        post_init(recipe)

    monkeypatch.setattr(type(RECIPES["vgg"]), "__post_init__", one_epoch)


def readers_values(folder):
    """What the pages leave to their reader."""
    rgb = read_photo(folder / "a.jpg")
    batch = np.stack([rgb[:224, :224]] * 2).astype("float32")
    return {
        "jpeg_bytes": (folder / "a.jpg").read_bytes(),
        "uint8_rgb": rgb,
        **dict.fromkeys(("rgb_batch", "images", "style_images", "generated_images"), batch),
        "labels": np.array([0, 1]),
        "model": keras.Sequential([keras.Input((32, 32, 3)), keras.layers.Conv2D(3, 1)]),
    }


@needs_shared
@pytest.mark.filterwarnings("ignore::keras_deepconv.errors.DeepconvWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_a_pages_examples_run(page, folder, stand_ins, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("KERAS_HOME", str(folder / "home"))
    names, count = readers_values(folder), 0
    for only_flags, language, text in blocks(page):
        if language == "python":
            exec(text, names)
            count += 1
        for name, *arguments in commands(text):
            count += 1
            if only_flags:
                assert not read_invocation([name, *arguments]).operands
            else:
                assert main([name, *arguments]) == 0, (name, arguments)
    assert count


def test_the_manual_names_every_command_and_notebook_and_only_real_flags():
    text = "\n".join((ROOT / page).read_text() for page in PAGES)
    assert all(f"`{name}`" in text for name in COMMANDS)
    assert all(f"`{path.stem}`" in text for path in ROOT.glob("examples/*.ipynb"))
    named = {flag.removeprefix("no") for flag in re.findall(r"[` ]--([a-z_]+)\b(?!-)", text)}
    assert named - {flag.removeprefix("no") for c in COMMANDS.values() for flag in c.flags} == {
        "help"
    }
