"""The commands and programs of the README and the manual, as they are written there.

They run in one folder, page after page, on a few drawn photos and for one epoch. Random weights
replace the published ones, and VGG keeps all of its layers but is much narrower.
"""

import functools
import re
import shlex
import shutil

import keras
import numpy as np
import pytest

from keras_deepconv import Recipe, read_photo
from keras_deepconv.applications import assemble
from keras_deepconv.cli.commands import COMMANDS
from keras_deepconv.cli.invocation import read_invocation
from keras_deepconv.cli.main import main
from keras_deepconv.networks import blocks as network_blocks
from keras_deepconv.networks import vgg
from tests.support.box_sets import write_scenes
from tests.support.random_weights import random_checkpoint
from tests.support.samples import ROOT, write_color_photos

MANUAL = re.findall(r": (\w+\.md)", (ROOT / "mkdocs.yml").read_text())
PAGES = ["README.md", *(f"docs/{name}" for name in MANUAL), "saved_models/README.md"]
OTHER_PROGRAMS_FLAGS = {"preload", "dist"}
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
    flowers = {"names": ("daisy", "roses", "sunflowers"), "size": (256, 224)}
    write_color_photos(root / "photos", 7, **flowers)
    write_scenes(root / "voc", 8, count=2)
    for number, name in enumerate(("new_photos", "more_photos", "folder"), start=100):
        write_color_photos(root / name, 1, first=number, **flowers)
    (root / "imagenet/val/n11939491").mkdir(parents=True)
    for name in ("a.jpg", "photo.jpg", "imagenet/val/n11939491/a.jpg"):
        shutil.copy(root / "photos/daisy/000.jpg", root / name)
    return root


@pytest.fixture(scope="module")
def small_and_random():
    """Makes every example quick, and independent of downloads."""
    checkpoint_of, check_recipe = functools.cache(random_checkpoint), Recipe.__post_init__

    def narrow_dense(x, _, *others):
        return network_blocks.dense_relu(x, 64, *others)

    def one_epoch(recipe):
        object.__setattr__(recipe, "epochs", 1)
        check_recipe(recipe)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assemble, "fetch_checkpoint", lambda record, **_: checkpoint_of(record))
        patch.setattr(vgg, "WIDTHS", (8, 8, 16, 16, 16))
        patch.setattr(vgg, "dense_relu", narrow_dense)
        patch.setattr(Recipe, "__post_init__", one_epoch)
        yield


def readers_values(folder):
    """The variables that the pages expect their reader to have."""
    rgb = read_photo(folder / "a.jpg")
    batch = np.stack([rgb[:224, :224]] * 2).astype("float32")
    return {
        "jpeg_bytes": (folder / "a.jpg").read_bytes(),
        "uint8_rgb": rgb,
        **dict.fromkeys(("rgb_batch", "images", "style_images", "generated_images"), batch),
        "labels": np.array([0, 1]),
        "model": keras.Sequential([keras.Input((32, 32, 3)), keras.layers.Conv2D(3, 1)]),
    }


@pytest.mark.filterwarnings("ignore::keras_deepconv.errors.DeepconvWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_a_pages_examples_run(page, folder, small_and_random, monkeypatch):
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
    known = {"help", "flagfile", *(flag for command in COMMANDS.values() for flag in command.flags)}
    assert named - {flag.removeprefix("no") for flag in known} - OTHER_PROGRAMS_FLAGS == set()
