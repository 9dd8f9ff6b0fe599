import csv
import dataclasses
import io
import json

import pytest

from keras_deepconv.cli.commands import COMMANDS
from keras_deepconv.cli.flags import FLAGS
from keras_deepconv.cli.main import main
from keras_deepconv.models.saved import with_info
from keras_deepconv.training.recipes import RECIPES, find_recipe
from tests.support.samples import run_command, run_python, small_model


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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predcit a.jpg", "did you mean predict?"),
        ("predict", "needs PATH"),
        ("predict a.jpg --top_k=many", "top_k"),
        ("predict a.jpg --modle=vgg16", "modle"),
        ("predict a.jpg --protocol=best", "`protocol` must be one of"),
        ("finetune --data=x", "needs --output_dir"),
        ("finetune --data=nowhere --output_dir=y", "nowhere: no such folder"),
        ("train --data=x --output_dir=y --epochs=0", "`epochs`"),
        ("export --output_dir=y --target=coreml", "`target`"),
        ("check photos", "takes only flags"),
    ],
)
def test_a_mistake_is_one_line_and_a_failure(arguments, message, capsys):
    assert main(arguments.split()) == 2
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.count("\n") == 1 and message in printed.err


@pytest.mark.parametrize("name", [name for name in COMMANDS if "model" in COMMANDS[name].flags])
def test_every_command_names_a_wrong_flag_or_model_in_one_line(
    name, color_photos, tmp_path, capsys
):
    command = COMMANDS[name]
    values = {"data": color_photos, "output_dir": tmp_path / "out"}
    rest = [f"--{flag}={values[flag]}" for flag in command.required if flag in values]
    rest += [str(color_photos)] * bool(command.operands)
    for mistake in ("--nowhere=1", "--model=nowhere"):
        assert main([name, *rest, mistake]) == 2
        printed = capsys.readouterr()
        assert printed.out == "" and printed.err.count("\n") == 1 and "nowhere" in printed.err
    assert not (tmp_path / "out").exists()


def test_help_models_and_recipes_need_no_tensorflow():
    code = (
        "import sys; from keras_deepconv.cli.main import main, COMMANDS\n"
        "for line in [[], ['models'], ['recipes'], *([name, '--help'] for name in COMMANDS)]:\n"
        "  assert main(line) == 0\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    printed = run_python(code)
    assert all(f"--{flag} " in printed for flag in FLAGS) and "vgg-a-lrn" in printed


def test_every_setting_of_a_recipe_is_a_flag_and_a_printed_recipe_reads_back(capsys, tmp_path):
    assert set(RECIPES["vgg"].settings()) - {"name"} <= set(COMMANDS["train"].flags)
    main(["recipes", "vgg", "--scales=256,512", "--noflip", "--format=json"])
    (tmp_path / "r.json").write_text(capsys.readouterr().out)
    expected = dataclasses.replace(RECIPES["vgg-jitter"].augmentation, flip=False)
    assert find_recipe(tmp_path / "r.json").augmentation == expected
