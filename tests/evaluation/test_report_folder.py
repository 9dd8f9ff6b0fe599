"""`evaluate` replaces only its own earlier report."""

import json
import shutil

import pytest

from keras_deepconv import evaluate, strategies
from keras_deepconv._util.locking import locked
from keras_deepconv.errors import UsageError
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models.saved import with_info
from tests.support.samples import COLORS, ROOT, small_model, write_color_photos

STORED = ROOT / "tests/stored/v1"


@pytest.fixture
def table(tmp_path):
    write_color_photos(tmp_path / "photos", 2)
    rows = [f"photos/{name}/00{number}.jpg,{name}\n" for name in COLORS for number in range(2)]
    (tmp_path / "labels.csv").write_text("file,label\n" + "".join(rows))
    return tmp_path / "labels.csv"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_the_same_job_replaces_a_report(color_model, table, tmp_path, monkeypatch):
    out = tmp_path / "report"
    color_model.save(tmp_path / "moved.keras")
    first = evaluate(color_model, table, output_dir=out)
    again = evaluate(tmp_path / "moved.keras", table, batch_size=2, output_dir=out)
    assert again.top1 == first.top1
    before = contents(out)
    monkeypatch.setattr(Scorer, "score", lambda *_: pytest.fail("It scored before it refused."))

    def refused(model=color_model, **settings):
        with pytest.raises(UsageError, match="another model, data or setting.*`output_dir`"):
            evaluate(model, table, output_dir=out, **settings)

    refused(with_info(small_model(activation=None, seed=1), list(COLORS), {}))
    refused(with_info(small_model(activation=None), ["red", "green", "blue"], {}))
    refused(protocol="crops10")
    refused(scales=[300])
    refused(precision="bfloat16")
    rows = table.read_text()
    table.write_text(rows.replace("000.jpg,red", "000.jpg,blue"))
    refused()
    table.write_text(rows)
    shutil.copy(tmp_path / "photos/red/000.jpg", tmp_path / "photos/red/001.jpg")
    refused()
    assert contents(out) == before


def test_a_users_table_is_not_replaced(color_model, table, tmp_path):
    table = table.rename(tmp_path / "predictions.csv")
    before = contents(tmp_path)
    with pytest.raises(UsageError, match="predictions.csv already exists"):
        evaluate(color_model, table, output_dir=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("has_report", [True, False])
def test_a_run_keeps_its_own_report(has_report, color_model, table, tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    if not has_report:
        (run / "evaluation.json").unlink()
        (run / "predictions.csv").unlink()
    before = contents(run)
    with pytest.raises(UsageError, match="is a run folder"):
        evaluate(color_model, table, output_dir=run)
    assert contents(run) == before


def test_a_folder_in_use_and_a_bucket_are_refused(color_model, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with locked(tmp_path / "busy"), pytest.raises(UsageError, match="Another job"):
        evaluate(color_model, table, output_dir="busy")
    with pytest.raises(UsageError, match="`output_dir` must be a path on this machine"):
        evaluate(color_model, table, output_dir="gs://bucket/report")
    assert not (tmp_path / "gs:").exists()


def test_only_the_chief_writes_and_the_home_folder_is_expanded(
    color_model, table, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(strategies, "is_chief", lambda strategy: False)
        evaluate(color_model, table, output_dir="~/report")
    assert not (tmp_path / "report").exists()
    evaluate(color_model, table, output_dir="~/report")
    assert json.loads((tmp_path / "report/evaluation.json").read_text())["images"] == 6


def test_a_report_inside_the_data_is_not_read_back_as_a_class(color_model, color_photos):
    for _ in range(2):
        assert evaluate(color_model, color_photos, output_dir=color_photos / "report").images == 36
