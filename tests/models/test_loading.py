"""Class names, identity, and the paths that models are found at."""

import json

import keras
import pytest
from keras import layers

from keras_deepconv import Classifier
from keras_deepconv.detection.models import load_box_model
from keras_deepconv.errors import UsageError
from keras_deepconv.models import loading
from keras_deepconv.models.arguments import choose_one
from keras_deepconv.models.class_names import read_class_names
from keras_deepconv.models.identity import digest_of_graph
from keras_deepconv.models.kinds import DETECTOR
from keras_deepconv.models.saved import label, with_info
from keras_deepconv.models.seen_photos import SeenPhotos
from tests.support.samples import ROOT, run_python, small_model
from tests.support.user_models import user_model

STORED = ROOT / "tests/stored/v1"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_class_names_come_from_a_file_as_editors_save_it(encoding, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "names.txt").write_bytes("猫\r\nsea lion, old \r\ncafé\r\n\r\n".encode(encoding))
    assert read_class_names("~/names.txt") == ("猫", "sea lion, old", "café")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("cat", "'cat' is not a file"),
        ("gs://bucket/names.txt", "on this machine"),
        ({"a", "b", "c"}, "an ordered list"),
        ({"b": 1, "a": 0, "c": 2}, "an ordered list"),
        (["a", "b", "a"], "repeats 'a'"),
        (["a", "b"], "needs 3 different names"),
        (["red", "green", "blue"], "'red' at index 0.* has it at 2"),
    ],
)
def test_wrong_class_names_are_refused(names, message):
    with pytest.raises(UsageError, match=message):
        Classifier(with_info(small_model(side=32), ["blue", "green", "red"], {}), class_names=names)


@pytest.mark.parametrize("model", ["run", "vgg11-bn.tflite", "vgg11-bn.onnx"])
def test_class_names_rename_any_kind_of_classifier(model):
    if model != "run":
        pytest.importorskip("ai_edge_litert")
    classifier = Classifier(STORED / model, class_names=["blau", "grün", "rot"])
    assert classifier.predict(STORED / "photos/red/0.png")[0][0].label == "rot"
    with pytest.raises(UsageError, match="`preprocessing`"):
        Classifier(STORED / model, preprocessing="unit")


def test_class_names_rename_a_box_model():
    def load(**options):
        return load_box_model(choose_one(STORED / "detector.keras", None, "", **options), DETECTOR)

    names = tuple(name.upper() + "!" for name in load().classes.ids)
    assert load(class_names=names).classes.labels == names


def digest(front, preprocessing="unit"):
    keras.utils.set_random_seed(0)
    inputs = keras.Input((8, 8, 3))
    model = keras.Model(inputs, layers.Dense(2, "softmax")(layers.Flatten()(front(inputs))))
    return digest_of_graph(label(model, model.name, preprocessing=preprocessing).graph)


class Scale(layers.Layer):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def call(self, x):
        return x * self.factor


def test_a_digest_follows_settings_that_change_answers_and_not_names():
    def digests():
        found = [digest(layers.Identity(), stated) for stated in ("rgb", "unit", "tf", "caffe")]
        for n in (2.0, 3.0):
            fronts = (
                layers.Rescaling(n),
                layers.Lambda(lambda x, n=n: x * n),
                lambda x, n=n: x / n,
                Scale(n),
            )
            found += [digest(front) for front in fronts]
            found.append(digest(layers.Identity(), lambda x, n=n: (x / 255) ** n))
        return found

    first = digests()
    assert len(set(first)) == len(first)
    assert digests() == first


def some_digests():
    models = [user_model(seed) for seed in (0, 4, 7, 10)]
    graphs = [label(one.model, "m", preprocessing=one.preprocessing).graph for one in models]
    return [digest_of_graph(graph) for graph in graphs]


def test_a_digest_is_the_same_in_another_process():
    code = "from tests.models.test_loading import some_digests; print(*some_digests())"
    assert run_python(code).split() == some_digests()


def write_run(folder, photo_digest, **settings):
    """A run folder as release 0.2.0 wrote it, whose model does not carry its photos."""
    folder.mkdir(parents=True)
    (folder / "settings.json").write_text(json.dumps({"format_version": 1, "settings": settings}))
    (folder / "photos.csv").write_text(
        f"file,label,split,sha256,width,height\na.jpg,a,train,{photo_digest},9,9\n"
        f"b.jpg,a,test,{'f' * 64},9,9\n"
    )
    with_info(small_model(side=32), ["a", "b", "c"], {}).save(folder / "model.keras")


def test_an_older_run_remembers_the_photos_of_the_runs_before_it(tmp_path):
    first, second, third = ("1" * 64, "2" * 64, "3" * 64)
    write_run(tmp_path / "runs/a", first, weights="runs/c")  # Folders were reused, in a cycle.
    write_run(tmp_path / "runs/b", second, init_from=str(tmp_path / "runs/a"))
    write_run(tmp_path / "runs/c", third, weights="runs/b/model.keras")
    _, provenance = loading.load_keras(choose_one(tmp_path / "runs/c", None, ""))
    assert SeenPhotos.stored_in(provenance) == SeenPhotos.of_digests([first, second, third])


@pytest.mark.parametrize("name", ["imagenet", "torchvision"])
def test_a_run_folder_never_replaces_published_weights(name, tmp_path, monkeypatch):
    def fetch(record, include_top):
        raise ConnectionError(f"asked for {record.names}")

    write_run(tmp_path / name, "1" * 64)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loading.assemble, "fetch_checkpoint", fetch)
    choice = choose_one("vgg16", name, "")
    for job in (loading.load, loading.starting_point):
        with pytest.raises(ConnectionError, match=f"asked for .*{name}"):
            job(choice)
    assert loading.run_folder_of(choice) is None


@pytest.mark.parametrize("arguments", [("vgg16", "gs://bucket/w.h5"), ("gs://bucket/m.tflite",)])
def test_only_a_run_can_be_in_a_bucket(arguments):
    with pytest.raises(UsageError, match="must be a path on this machine"):
        Classifier(*arguments)
