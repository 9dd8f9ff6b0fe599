"""Every notebook, top to bottom, at a small size."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.samples import CAFFEMODEL, ROOT, needs_shared
from tests.support.small_sets import link_cells, link_flowers

GOOGLENET = {"WEIGHTS": str(CAFFEMODEL)}
# Each notebook's parameters, the pictures that it shows, and something that it prints.
NOTEBOOKS = {
    "1_classify_and_explain": (GOOGLENET | {"PROTOCOLS": ["dense"]}, 2, "dense      "),
    "2_finetune_and_serve": (GOOGLENET | {"PHOTOS": "photos", "EPOCHS": 1}, 5, "docker run"),
    "3_inside_the_networks": (GOOGLENET, 6, ""),
    "4_train_from_scratch": ({"DATA": "photos", "EPOCHS": 2}, 2, "Epoch 2/2"),
    "5_features_and_style": (
        {"PHOTOS": "photos", "WEIGHTS": "torchvision", "SIDE": 96, "STEPS": 25},
        2,
        "The loss fell",
    ),
    "6_localize_and_detect": (
        GOOGLENET | {"DATA": "cells", "LOCALIZER_EPOCHS": 8, "DETECTOR_EPOCHS": 1},
        3,
        "mAP 0.",
    ),
}


def test_every_notebook_is_run_installs_alike_and_is_kept_without_outputs():
    books = {p.stem: json.loads(p.read_text())["cells"] for p in ROOT.glob("examples/*.ipynb")}
    assert books.keys() == NOTEBOOKS.keys()
    assert len({"".join(cells[2]["source"]) for cells in books.values()}) == 1
    assert not any(cell.get("outputs") for cells in books.values() for cell in cells)


def outputs_of(name, folder):
    import papermill

    path = ROOT / "examples" / f"{name}.ipynb"
    done = papermill.execute_notebook(
        path, folder / path.name, NOTEBOOKS[name][0], cwd=folder, progress_bar=False
    )
    outputs = [output for cell in done.cells for output in cell.get("outputs", ())]
    pictures = [o for o in outputs if {"image/png", "image/jpeg"} & o.get("data", {}).keys()]
    return len(pictures), "".join(output.get("text", "") for output in outputs)


@needs_shared
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_and_shows_its_pictures(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "home"))
    link_flowers(tmp_path / "photos", 10)
    link_cells(tmp_path / "cells", 16)
    pictures, printed = outputs_of(name, tmp_path)
    assert pictures == NOTEBOOKS[name][1] and NOTEBOOKS[name][2] in printed
    if name == "2_finetune_and_serve":
        pictures, printed = outputs_of(name, tmp_path)
        assert pictures == NOTEBOOKS[name][1] and "already finished" in printed
