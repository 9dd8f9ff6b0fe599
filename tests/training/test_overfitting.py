"""With default initialisation and rates, every network can learn 32 small pictures by heart."""

import pytest

from keras_deepconv import Classifier, train
from tests.support.samples import blobs, encoded

NETWORKS = ("googlenet", "vgg-e", "vgg-d", "vgg-c", "vgg-b", "vgg-a-lrn", "vgg-a")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:There are no test photos")
@pytest.mark.parametrize("network", NETWORKS)
def test_the_network_overfits_32_pictures(network, tmp_path):
    for number in range(32):
        (tmp_path / f"photos/{number % 4}").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"photos/{number % 4}/{number}.png").write_bytes(encoded(blobs(32, 32, number)))
    unvaried = {"augmentation": "vgg", "scales": (224, 224), "flip": False, "color": "none"}
    settings = unvaried | {"validation_fraction": 0, "test_fraction": 0, "epochs": 120}
    size = 80 if network == "googlenet" else 32

    run = train(network, tmp_path / "photos", tmp_path / "run", image_size=size, **settings)

    print(network, [round(row["loss"], 2) for row in run.history[::10]])
    answers = Classifier(run.output_dir).predict(tmp_path / "photos", top_k=1)
    assert [best.id for (best,) in answers] == [str(label) for label in range(4) for _ in range(8)]
