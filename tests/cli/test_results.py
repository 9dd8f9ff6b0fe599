"""What the commands print."""

import csv
import io
import json
import re
import shutil
from collections import Counter

import pytest

from keras_deepconv import RunResult
from keras_deepconv.cli.main import main
from keras_deepconv.cli.output import show
from keras_deepconv.cli.results.scores import run_result
from keras_deepconv.models.saved import with_info
from tests.support.box_sets import write_scenes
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


def printed(capsys, *arguments, status=0):
    assert main([str(argument) for argument in arguments]) == status
    return capsys.readouterr()


def test_a_repeated_model_is_announced_as_an_ensemble(model, color_photos, capsys):
    once = ["predict", color_photos / "red/000.jpg", f"--model={model}"]
    assert "ensemble" not in "".join(printed(capsys, *once))
    assert "one ensemble of 2 models" in printed(capsys, *once, f"--model={model}").out
    as_json = printed(capsys, *once, f"--model={model}", "--format=json")
    assert "one ensemble of 2 models" in as_json.err and len(json.loads(as_json.out)) == 1


def test_a_multi_label_model_says_which_classes_are_present(color_photos, tmp_path, capsys):
    provenance = {"multi_label": True, "thresholds": {"a": 1e-9, "b": 1.0, "c": 1.0}}
    tags = with_info(small_model(activation="sigmoid"), ["a", "b", "c"], provenance)
    tags.save(tmp_path / "tags.keras")
    line = ["predict", color_photos / "red/000.jpg", f"--model={tmp_path}/tags.keras"]

    (photo,) = json.loads(printed(capsys, *line, "--format=json").out)
    rows = csv.DictReader(io.StringIO(printed(capsys, *line, "--format=csv").out))
    table = printed(capsys, *line).out.splitlines()

    assert {p["id"]: p["present"] for p in photo["predictions"]} == {"a": 1, "b": 0, "c": 0}
    assert {row["id"]: row["present"] for row in rows} == {"a": "True", "b": "False", "c": "False"}
    assert sorted(row.split()[-1] for row in table[2:]) == ["no", "no", "yes"]

    (color_photos / "tags.csv").write_text("file,tags\nred/000.jpg,a;b\nred/001.jpg,a\n")
    scores = printed(capsys, "evaluate", line[-1], f"--data={color_photos}/tags.csv").out
    # Class a is always found, and class b never: 2 true positives and 1 false negative.
    assert "Micro F1 80.0%; macro F1 50.0%" in scores and "Mean average precision" in scores


def test_evaluate_keeps_a_class_with_no_photos_and_does_not_claim_held_out_photos(
    model, color_photos, capsys
):
    shutil.rmtree(color_photos / "green")
    table = printed(capsys, "evaluate", f"--model={model}", f"--data={color_photos}").out
    assert ["green", "green", "0"] in [line.split() for line in table.splitlines()]
    assert "No photo was scored for the class(es) 'green'" in table
    assert "does not record its training photos" in table


def test_check_says_what_it_read_and_fails_on_data_that_cannot_be_trained_on(color_photos, capsys):
    for number in range(25):
        (color_photos / f"red/empty{number}.jpg").touch()
    table = printed(capsys, "check", f"--data={color_photos}").out
    assert "Layout: " in table and "Split: made from a hash" in table
    assert table.count("the file is empty") == 20 and "Unreadable: 5 more" in table

    for name in ("blue", "green"):
        shutil.rmtree(color_photos / name)
    out, err = printed(capsys, "check", f"--data={color_photos}", "--format=json", status=1)
    assert json.loads(out)["classes"] == {"red": 12} and "Error: Training needs two classes" in err


def test_check_counts_boxes_and_names_the_bad_ones(tmp_path, capsys):
    objects = write_scenes(tmp_path, 8, count=2)
    expected = Counter(label for photo in objects.values() for label, *_ in photo)
    line = ["check", f"--data={tmp_path}/boxes.csv"]
    assert json.loads(printed(capsys, *line, "--format=json").out)["boxes"] == expected
    rows = csv.DictReader(io.StringIO(printed(capsys, *line, "--format=csv").out))
    assert {row["class"]: int(row["boxes"]) for row in rows} == expected

    with (tmp_path / "boxes.csv").open("a") as table:
        table.write("JPEGImages/003.jpg,red,5,5,5,9\n")
    assert re.search(r"Bad box: .*003\.jpg: red .*empty", printed(capsys, *line).out)


@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_a_run_with_no_test_photos_prints_where_its_model_is(form, capsys):
    show(run_result(RunResult("runs/a", ["x", "y"], {"train": 9}, 0, 3, None, [])), form)
    out = capsys.readouterr().out
    assert ("runs/a" in out, "no test score" in out) == (form != "csv", form == "table")
