"""What `--help` says, against what the Python functions and the recipes do."""

import dataclasses
import inspect
import operator
import re
import shlex
import typing

import pytest

import keras_deepconv
from keras_deepconv.cli.commands import COMMANDS
from keras_deepconv.cli.flags.flag import SWITCH, read_value
from keras_deepconv.cli.invocation import read_invocation
from keras_deepconv.cli.main import main
from keras_deepconv.dispatch.recipes import RECIPES, find_recipe
from tests.support.samples import run_python

# What receives each command's flags. If several have a parameter, the first with a default counts.
RECEIVERS = {
    "predict": ("Classifier", "Classifier.sort", "Classifier.stream"),
    "check": ("check",),
    "finetune": ("finetune", "RunOptions"),
    "train": ("train", "RunOptions"),
    "evaluate": ("evaluate",),
    "export": ("export_model",),
    "features": ("extract_features", "FeatureExtractor", "FeatureSettings"),
    "svm": ("train_svm",),
    "explain": ("explain",),
    "train-localizer": ("train_localizer", "RunOptions"),
    "localize": ("Localizer", "Localizer.stream"),
    "train-detector": ("train_detector", "RunOptions"),
    "detect": ("Detector", "Detector.stream"),
    "benchmark": ("benchmark", "Classifier"),
}
DEFAULT_RECIPES = {
    "finetune": ["finetune"],
    "train": ["googlenet", "vgg"],
    "train-localizer": ["localizer"],
    "train-detector": ["detector", "detector-warp"],
}
USED_BY_THE_COMMAND_LINE = {"format", "verbose", "cpu_replicas"}


def help_of(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    assert main([name, "--help"]) == 0
    return capsys.readouterr().out


def shown_defaults(page):
    entries = re.split(r"^  --", page, flags=re.MULTILINE)[1:]
    found = {re.match(r"\w+", e)[0]: re.search(r"\(default: (.*)\)$", e, re.M) for e in entries}
    return {name: match[1] for name, match in found.items() if match}


def receivers(name):
    return [operator.attrgetter(path)(keras_deepconv) for path in RECEIVERS[name]]


def python_defaults(name):
    """Each parameter's default. None means that it has none, or that it is worked out."""
    defaults = {}
    for receiver in receivers(name):
        for parameter in inspect.signature(receiver).parameters.values():
            if typing.get_origin(parameter.annotation) is typing.Unpack:
                (settings,) = typing.get_args(parameter.annotation)
                defaults = dict.fromkeys(settings.__annotations__) | defaults
            if defaults.get(parameter.name) is None:
                is_absent = parameter.default in (parameter.empty, ())
                defaults[parameter.name] = None if is_absent else parameter.default
    return defaults


@pytest.mark.parametrize("name", COMMANDS)
def test_help_starts_with_a_valid_example_and_lists_each_flag_in_a_group(name, capsys, monkeypatch):
    page = help_of(name, capsys, monkeypatch)
    heading, example = page.splitlines()[:2]
    program, *arguments = shlex.split(example.partition(">")[0])
    assert (heading, program) == ("Example:", "keras-deepconv")
    assert read_invocation(arguments).command is COMMANDS[name]
    for title, group in COMMANDS[name].groups.items():
        section = page.partition(f"\n{title}:\n")[2].partition("\n\n")[0]
        assert re.findall(r"^  --(\w+)", section, re.MULTILINE) == [flag.name for flag in group]


@pytest.mark.parametrize("name", RECEIVERS)
def test_each_flag_is_a_parameter_of_the_python_function(name):
    accepted = {*python_defaults(name), *USED_BY_THE_COMMAND_LINE}
    if name in DEFAULT_RECIPES:
        accepted |= {"augmentation", *RECIPES["vgg"].settings()}
    if name == "explain":
        accepted.add("data")  # It becomes `photos`.
    assert COMMANDS[name].flags.keys() - accepted == set()


@pytest.mark.parametrize("name", RECEIVERS)
def test_each_flag_shows_the_default_of_the_python_function(name, capsys, monkeypatch):
    shown, defaults = shown_defaults(help_of(name, capsys, monkeypatch)), python_defaults(name)
    for flag in COMMANDS[name].flags.values():
        if defaults.get(flag.name) is not None:
            first_case = shown[flag.name].split()[0]
            assert read_value(flag, first_case) == defaults[flag.name], flag.name


@pytest.mark.parametrize("name", RECEIVERS)
def test_a_default_that_the_function_works_out_is_the_one_that_its_docstring_names(name):
    function = receivers(name)[0]
    for parameter in inspect.signature(function).parameters.values():
        flag = COMMANDS[name].flags.get(parameter.name)
        if flag is None or flag.default is None or flag.kind is SWITCH:
            continue
        if parameter.default is None and " " not in flag.default:
            entry = re.search(
                rf"^    {flag.name}:(.*(\n {{5,}}.*)*)", inspect.getdoc(function), re.M
            )
            assert flag.default in entry[1], flag.name


@pytest.mark.parametrize(("name", "recipes"), DEFAULT_RECIPES.items())
def test_recipe_flags_show_the_defaults_of_the_commands_own_recipe(
    name, recipes, capsys, monkeypatch
):
    shown, flags = shown_defaults(help_of(name, capsys, monkeypatch)), COMMANDS[name].flags

    def shown_for(setting, index):
        cases = shown[setting].split("; ")
        return (cases[index] if len(cases) > 1 else cases[0]).split()[0]

    for index, recipe in enumerate(recipes):
        assert shown_for("recipe", index) == recipe
        for setting, value in RECIPES[recipe].settings().items():
            if setting in flags and value is not None:
                found = read_value(flags[setting], shown_for(setting, index))
                rounded = pytest.approx(value, rel=1e-3) if setting == "aspect" else value
                assert found == rounded, setting


def test_help_models_and_recipes_need_no_tensorflow():
    code = (
        "import sys; from keras_deepconv.cli.main import main\n"
        f"for line in [[], ['models'], ['recipes'], *([n, '--help'] for n in {list(COMMANDS)})]:\n"
        "  assert main(line) == 0\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    assert "vgg-a-lrn" in run_python(code)


def test_every_setting_of_a_recipe_is_a_flag_and_a_printed_recipe_reads_back(capsys, tmp_path):
    assert set(RECIPES["vgg"].settings()) - {"name"} <= set(COMMANDS["train"].flags)
    main(["recipes", "vgg", "--scales=256,512", "--noflip", "--format=json"])
    (tmp_path / "r.json").write_text(capsys.readouterr().out)
    expected = dataclasses.replace(RECIPES["vgg-jitter"].augmentation, flip=False)
    assert find_recipe(tmp_path / "r.json").augmentation == expected
