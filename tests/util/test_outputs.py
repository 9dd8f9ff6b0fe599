import errno

import pytest

from keras_deepconv._util import files
from keras_deepconv._util.locking import locked
from keras_deepconv._util.outputs import OutputFolder, written_by_us
from keras_deepconv.errors import UsageError


def test_only_the_job_that_wrote_a_file_may_replace_it(tmp_path):
    (tmp_path / "theirs.csv").write_text("a user's own")
    OutputFolder(tmp_path, "first").write_text("ours.csv", "one")
    OutputFolder(tmp_path, "first").write_text("ours.csv", "two")

    with pytest.raises(UsageError, match="ours.csv holds the result of another"):
        OutputFolder(tmp_path, "second").write_text("ours.csv", "three")
    with pytest.raises(UsageError, match="theirs.csv already exists"):
        OutputFolder(tmp_path, "first").write_text("theirs.csv", "four")
    assert (tmp_path / "ours.csv").read_text() == "two"
    assert written_by_us(tmp_path, [path.name for path in tmp_path.iterdir()]) == {"ours.csv"}

    (tmp_path / "ours.csv").write_text("edited by its user")
    with pytest.raises(UsageError, match="already exists"):
        OutputFolder(tmp_path, "first").write_text("ours.csv", "five")


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    with locked(tmp_path), pytest.raises(UsageError, match="Another job is writing"):
        locked(tmp_path).__enter__()
    with locked(tmp_path):
        assert tmp_path.is_dir()


def test_a_failed_write_names_the_folder_and_keeps_the_old_file(tmp_path):
    files.write_text(tmp_path / "a.txt", "old")
    with pytest.raises(OSError) as caught, files.replacing(tmp_path / "a.txt") as draft:
        draft.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_paths_expand_the_home_folder_and_refuse_addresses(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert files.local_path("~/out", "output_dir") == tmp_path / "out"
    assert str(files.local_path("~$lock.jpg", "photo")) == "~$lock.jpg"
    for wrong in ("gs://bucket/out", "", 3):
        with pytest.raises(UsageError, match="`output_dir` must be a path"):
            files.local_path(wrong, "output_dir")
