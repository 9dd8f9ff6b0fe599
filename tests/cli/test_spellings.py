"""Every way of writing a flag that absl accepts, and that scripts therefore use."""

import dataclasses

import pytest
from absl import flags
from hypothesis import given
from hypothesis import strategies as st

from keras_deepconv import __version__
from keras_deepconv.cli.commands import COMMANDS
from keras_deepconv.cli.main import main
from keras_deepconv.cli.output import Result
from keras_deepconv.cli.parser import parse


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("predict --top-k=3", {"top_k": 3}),
        ("predict --top_k 3", {"top_k": 3}),
        ("predict -top_k 3", {"top_k": 3}),
        ("predict --top_k=3 --top-k 4", {"top_k": 4}),
        ("predict --model a --model=b", {"model": ["a", "b"]}),
        ("predict --undefok=other --other=1", {}),
        ("predict --class_names=cat,dog", {"class_names": ["cat", "dog"]}),
        ("predict --class_names=names.txt", {"class_names": "names.txt"}),
        ("explain --label -x", {"label": "-x"}),
        ("explain --label=no-a=b", {"label": "no-a=b"}),
        ("svm --scales=", {"scales": ()}),
        ("svm --layers=fc1,fc2", {"layers": ["fc1", "fc2"]}),
        ("train --noflip", {"flip": False}),
        ("train --no-flip", {"flip": False}),
        ("train --flip=false", {"flip": False}),
        ("train --noflip --flip=1", {"flip": True}),
        ("train --area=0.2,1", {"area": (0.2, 1.0)}),
        ("train_detector --no-box-regression", {"box_regression": False}),
        ("features --normalize", {"normalize": True}),
        ("features --nonormalize", {"normalize": False}),
    ],
)
def test_only_the_given_flags_are_read(line, expected):
    name, *arguments = line.split()
    assert parse([name, *arguments]) == (name.replace("_", "-"), expected, [])


_PIECES = st.sampled_from(
    [
        *(["finetune"], ["a b.jpg"], ["-"], ["--epochs=3"], ["--epochs", "4"], ["-epochs=5"]),
        *(["--momentum", "-1e-3"], ["--crop="], ["--crop", "a b"], ["--crop", "--flip"]),
        *(["--flip"], ["--noflip"], ["-noflip"], ["--flip=False"], ["--flip=t"], ["--"]),
    ]
)


@given(st.lists(_PIECES, max_size=7).filter(lambda pieces: pieces.count(["--"]) < 2))
def test_any_order_of_flags_and_operands_is_read_as_absl_reads_it(pieces):
    arguments = [argument for piece in pieces for argument in piece]
    values = flags.FlagValues()
    flags.DEFINE_integer("epochs", None, "", flag_values=values)
    flags.DEFINE_float("momentum", None, "", flag_values=values)
    flags.DEFINE_string("crop", None, "", flag_values=values)
    flags.DEFINE_boolean("flip", None, "", flag_values=values)
    _, *operands = values(["program", *arguments])
    expected = {name: values[name].value for name in values if values[name].present}
    assert parse(["recipes", *arguments]) == ("recipes", expected, operands)


def test_flags_can_come_from_a_file(tmp_path):
    (tmp_path / "flags").write_text("# Settings\n--epochs=3\n--no-flip\n--patience=1\n")
    line = ["train", f"--flagfile={tmp_path}/flags", "--patience=2"]
    assert parse(line)[1] == {"epochs": 3, "flip": False, "patience": 2}


def test_class_names_are_a_file_if_one_has_that_name_and_otherwise_a_list(tmp_path):
    path = tmp_path / "cats,dogs.txt"
    path.touch()
    assert parse(["predict", f"--class_names={path}"])[1] == {"class_names": str(path)}
    names = [f"class {number}" for number in range(200)]
    assert parse(["predict", "--class_names", ", ".join(names)])[1] == {"class_names": names}


def test_extra_settings_reach_the_commands_function(monkeypatch):
    received = {}

    def run(**settings):
        received.update(settings)
        return Result(None)

    monkeypatch.setitem(COMMANDS, "train", dataclasses.replace(COMMANDS["train"], run=run))
    assert main(["train", "--data=a", "--output_dir=b", "--data=c"], driver=dict) == 0
    assert received == {"model": "googlenet", "data": "c", "output_dir": "b", "driver": dict}


def test_help_and_the_version_can_be_asked_for_in_each_usual_way(capsys):
    def printed(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    assert printed("--version") == f"{__version__}\n"
    overviews = {printed(line) for line in ("", "help", "-h", "-help", "--help", "help nothing")}
    assert len(overviews) == 1 and all(name in printed("") for name in COMMANDS)
    lines = ("help svm", "--help svm", "svm -h", "svm -help", "svm --batch=x --scales=y --help")
    assert {printed(line) for line in lines} == {printed("svm --help")} != overviews
