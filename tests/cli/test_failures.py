"""A failure is one line that names its cause, with the right exit status."""

import dataclasses
import errno
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv.cli.commands import COMMANDS
from keras_deepconv.cli.main import main
from keras_deepconv.errors import DataError
from tests.support.samples import ROOT, command

FULL = Path("/dev/full")  # Every write to it fails as on a full disk.
needs_full_device = pytest.mark.skipif(not FULL.exists(), reason="needs /dev/full")


def only_line(capsys):
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.count("\n") == 1, printed
    return printed.err


@pytest.fixture
def outcome(monkeypatch, capsys):
    """Runs a command whose work is `job`, and returns its exit status and its one line."""

    def run(job, *flags, name="finetune"):
        replaced = dataclasses.replace(COMMANDS[name], run=lambda **_: job())
        monkeypatch.setitem(COMMANDS, name, replaced)
        return main([name, "--data=photos", "--output_dir=runs/a", *flags]), only_line(capsys)

    return run


def raising(error):
    def job():
        raise error

    return job


def exhausted(message):
    return raising(tf.errors.ResourceExhaustedError(None, None, message))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predcit a.jpg", "did you mean predict?"),
        ("--model=vgg16 predict", "no command"),
        ("predict", "needs PATH"),
        ("predict a.jpg --top_k=many", "--top_k must be a whole number; received 'many'"),
        ("predict a.jpg --top_k", "--top_k"),
        ("predict a.jpg --top=3", "no flag --top; did you mean --top_k?"),
        ("predict a.jpg --modle vgg16", "did you mean --model?"),
        ("predict a.jpg --protocol=best", "`protocol` must be one of"),
        ("predict a.jpg --flagfile=nowhere", "nowhere"),
        ("finetune --data=x", "needs --output_dir"),
        ("finetune --data= --output_dir=y", "needs --data"),
        ("finetune --data=nowhere --output_dir=y", "nowhere: no such folder"),
        ("finetune --data=x --output_dir=y --model=a --model=b", "only one --model"),
        ("train --data=x --output_dir=y --epochs=0", "`epochs`"),
        ("train --data=x --output_dir=y --flip=maybe", "--flip must be true or false"),
        ("train --data=x --output_dir=y --noflip=true", "--noflip"),
        ("train --data=x --output_dir=y --area=half", "--area must be two numbers"),
        ("train --data=x --output_dir=y --strategy=mirrored --cpu_replicas=0", "at least 2"),
        ("train --data=x --output_dir=y --cpu_replicas=2", "no effect without --strategy"),
        ("export --output_dir=y --target=coreml", "`target`"),
        ("export --output_dir=y --format=csv", "`format`"),
        ("check photos", "takes only flags"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(arguments, message, capsys):
    assert main(arguments.split()) == 2
    assert message in only_line(capsys)


@pytest.mark.parametrize("name", [name for name in COMMANDS if "model" in COMMANDS[name].flags])
def test_every_command_names_a_wrong_flag_or_model(name, color_photos, tmp_path, capsys):
    values = {"data": color_photos, "output_dir": tmp_path / "out"}
    required = [flag.name for flag in COMMANDS[name].required]
    rest = [f"--{flag}={value}" for flag, value in values.items() if flag in required]
    if COMMANDS[name].operands:
        rest.append(str(color_photos))
    for mistake in ("--nowhere=a b", "--model=nowhere"):
        assert main([name, *rest, mistake]) == 2
        assert "nowhere" in only_line(capsys)
    assert not (tmp_path / "out").exists()


def write_with_tensorflow(path):
    with tf.io.gfile.GFile(str(path), "wb") as file:
        file.write(bytes(2**20))


def write_with_hdf5(path):
    with h5py.File(path, "w") as file:
        file["weights"] = np.zeros(2**18)


@needs_full_device
@pytest.mark.parametrize(
    ("write", "place"),
    [
        (write_with_tensorflow, FULL),
        (lambda path: tf.io.write_file(str(path), bytes(2**20)), FULL),
        (write_with_hdf5, FULL),
        (lambda path: path.write_bytes(b"x"), "runs/a"),  # Python does not name the file.
    ],
)
def test_a_full_disk_is_named_and_no_batch_size_is_advised(write, place, outcome):
    status, line = outcome(lambda: write(FULL))
    assert status == 1 and f"The disk is full: cannot write to {place}." in line
    assert "batch" not in line


def test_the_output_folder_is_named_in_place_of_a_temporary_file_in_it(outcome):
    message = (
        "{{function_node SaveV2}} runs/a/ckpt_temp/part-0; No space left on device [Op:SaveV2]"
    )
    assert "The disk is full: cannot write to runs/a. " in outcome(exhausted(message))[1]


def test_a_used_up_quota_is_named_even_behind_another_error(outcome):
    def job():
        try:
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT), "cache/weights")
        except OSError as error:
            raise RuntimeError("cannot close the file") from error

    status, line = outcome(job)
    assert status == 1 and "quota is used up: cannot write to cache/weights." in line


@needs_full_device
def test_a_full_standard_output_is_named():
    with FULL.open("w") as full:
        done = subprocess.run(command("recipes"), stdout=full, stderr=subprocess.PIPE, cwd=ROOT)
    assert done.returncode == 1
    assert done.stderr == b"Error: Cannot write to standard output: No space left on device.\n"


@pytest.mark.parametrize(
    ("job", "name", "is_memory", "advises"),
    [
        (exhausted("OOM when allocating tensor with shape[256,64]"), "finetune", True, True),
        (raising(MemoryError()), "features", True, True),
        (raising(MemoryError()), "svm", True, False),
        (exhausted("photos/a.jpg; Too many open files"), "finetune", False, False),
    ],
)
def test_a_lower_batch_size_is_advised_only_for_memory_and_where_there_is_such_a_flag(
    job, name, is_memory, advises, outcome
):
    status, line = outcome(job, name=name)
    assert (status, "Out of memory" in line, "--batch_size" in line) == (1, is_memory, advises)


def test_only_commands_that_resume_say_so_when_they_are_interrupted(outcome):
    assert "resume" in outcome(raising(KeyboardInterrupt()))[1]
    assert outcome(raising(KeyboardInterrupt()), name="evaluate") == (130, "Stopped.\n")


def test_a_bug_and_any_error_under_verbose_keep_their_tracebacks(outcome):
    with pytest.raises(KeyError):
        outcome(raising(KeyError("bug")))
    with pytest.raises(DataError):
        outcome(raising(DataError("no photos")), "--verbose=true")
