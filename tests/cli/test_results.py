"""What the commands print."""

import csv
import io
import json

import pytest

from keras_deepconv.cli.main import main
from keras_deepconv.models.saved import with_info
from tests.support.samples import run_command, small_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "m.keras"
    with_info(small_model(activation=None), ["blue", "green", "red"], {}).save(path)
    return path


def test_predict_answers_for_the_rest_names_the_bad_and_makes_no_noise(model, color_photos):
    (color_photos / "red/empty.jpg").touch()
    done = run_command(
        "predict",
        color_photos / "red",
        "--model",
        model,
        "--top-k=2",
        "--format=json",
        TF_CPP_MIN_LOG_LEVEL="0",
        KERAS_BACKEND="jax",
        TF_USE_LEGACY_KERAS="1",
    )
    assert done.stderr == f"Error: {color_photos}/red/empty.jpg: the file is empty\n"
    rows = json.loads(done.stdout)
    assert (done.returncode, len(rows), rows[0]["file"]) == (1, 12, f"{color_photos}/red/000.jpg")
    assert [list(p) for p in rows[0]["predictions"]] == [
        ["index", "id", "label", "probability"]
    ] * 2


def test_file_names_stay_text(model, color_photos, capsys, monkeypatch):
    monkeypatch.chdir(color_photos / "red")
    name = "=1+1,[red]\x1b[2J.jpg"
    (color_photos / "red/000.jpg").rename(name)
    main(["predict", name, f"--model={model}", "--format=csv"])
    assert next(csv.DictReader(io.StringIO(capsys.readouterr().out)))["file"] == "'" + name
    main(["predict", name, f"--model={model}"])
    assert r"=1+1,[red]\x1b[2J.jpg" in capsys.readouterr().out


def test_evaluate_and_check_print_json_and_tables(model, color_photos, capsys):
    for command, flags in (("evaluate", [f"--model={model}"] * 2), ("check", [])):
        assert main([command, f"--data={color_photos}", *flags, "--format=json"]) == 0
        assert json.loads(capsys.readouterr().out)["images"] == 36
        assert main([command, f"--data={color_photos}", *flags]) == 0
        assert "36 photos" in capsys.readouterr().out
