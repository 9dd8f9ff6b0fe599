"""Every notebook, from top to bottom, on a few drawn photos and for one epoch."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.support.box_sets import write_scenes
from tests.support.random_weights import googlenet_caffemodel
from tests.support.samples import ROOT, write_color_photos

# Each notebook's parameters, the number of pictures that it shows, and a pattern that it prints.
# `WEIGHTS` is a random GoogLeNet unless it is given here.
NOTEBOOKS = {
    "1_classify_and_explain": ({"PROTOCOLS": ["dense"]}, 2, r"dense +.+ \d+%"),
    "2_finetune_and_serve": ({"PHOTOS": "photos", "EPOCHS": 1}, 5, r"docker run(?s:.*)blue +\d"),
    "3_inside_the_networks": ({"SHORT_SIDE": 256}, 6, ""),
    "4_train_from_scratch": ({"DATA": "photos", "EPOCHS": 1}, 2, r"Top-1 [\d.]+% on \d+ test"),
    "5_features_and_style": (
        {"PHOTOS": "photos", "MOST_PHOTOS": 6, "WEIGHTS": "torchvision", "SIDE": 48, "STEPS": 10},
        2,
        r"The loss fell from 10\.00 to \d\.",
    ),
    "6_localize_and_detect": (
        {"DATA": "scenes", "LOCALIZED_CLASS": "red", "LOCALIZER_EPOCHS": 1, "DETECTOR_EPOCHS": 1},
        3,
        r"mAP [01]\.",
    ),
}


def test_every_notebook_is_run_installs_alike_and_is_kept_without_outputs():
    books = {p.stem: json.loads(p.read_text())["cells"] for p in ROOT.glob("examples/*.ipynb")}
    assert books.keys() == NOTEBOOKS.keys()
    assert len({"".join(cells[2]["source"]) for cells in books.values()}) == 1
    assert not any(cell.get("outputs") for cells in books.values() for cell in cells)


def outputs_of(name, folder, weights):
    import papermill

    path = ROOT / "examples" / f"{name}.ipynb"
    has_weights = "WEIGHTS = " in path.read_text()
    parameters = ({"WEIGHTS": str(weights)} if has_weights else {}) | NOTEBOOKS[name][0]
    done = papermill.execute_notebook(
        path, folder / path.name, parameters, cwd=folder, progress_bar=False
    )
    outputs = [output for cell in done.cells for output in cell.get("outputs", ())]
    pictures = [o for o in outputs if {"image/png", "image/jpeg"} & o.get("data", {}).keys()]
    return len(pictures), "".join(output.get("text", "") for output in outputs)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_and_shows_its_pictures(name, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "home"))
    write_color_photos(tmp_path / "photos", 7)
    write_scenes(tmp_path / "scenes", 10, names=("red",))
    weights = googlenet_caffemodel(tmp_path_factory)
    _, expected_pictures, pattern = NOTEBOOKS[name]

    pictures, printed = outputs_of(name, tmp_path, weights)

    assert pictures == expected_pictures and re.search(pattern, printed), printed
    if name == "2_finetune_and_serve":  # It says that it is safe to run again.
        pictures, printed = outputs_of(name, tmp_path, weights)
        assert pictures == expected_pictures and "already finished" in printed
