import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv.applications.assemble import dtype_policy
from keras_deepconv.errors import UsageError
from keras_deepconv.losses import PerceptualLoss, StyleLoss
from tests.support.samples import blobs, noise


@pytest.mark.parametrize("pooling", ["max", "avg"])
def test_both_losses_equal_a_pytorch_computation(pooling):
    timm = pytest.importorskip("timm")
    import torch

    first, second = blobs(40, 56)[None], noise(40, 56)[None]
    layers = list(timm.create_model("vgg16.tv_in1k", pretrained=True).features[:7])
    layers[4] = torch.nn.AvgPool2d(2) if pooling == "avg" else layers[4]
    x = (np.concatenate([first, second]) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    maps = (
        torch.nn.Sequential(*layers)(torch.tensor(x).float().permute(0, 3, 1, 2))
        .detach()
        .flatten(2)
    )
    grams = maps @ maps.transpose(1, 2) / maps.shape[2]

    settings = {"weights": "torchvision", "layers": {"block2_conv1": 2.0}, "pooling": pooling}
    for loss, values in ((PerceptualLoss, maps), (StyleLoss, grams)):
        found = loss(value_range=(0, 1), **settings)(first / 255, second / 255)
        assert float(found) == pytest.approx(
            2 * ((values[0] - values[1]) ** 2).mean().item(), rel=1e-3
        )


@pytest.mark.parametrize("kind", [PerceptualLoss, StyleLoss])
def test_mixed_float16_gives_float32s_loss_and_gradient(kind):
    target, image = blobs(256, 256)[None], noise(256, 256)[None]

    def loss_and_gradient(policy, dtype):
        with dtype_policy(policy):
            loss, x = kind(weights="torchvision"), tf.constant(image, dtype)
            with tf.GradientTape() as tape:
                tape.watch(x)
                value = loss(target, x)
            assert not any(variable.trainable for variable in loss._graph.variables)
            assert float(loss(image[:, :32], x[:, :32])) == 0
            return float(value), tape.gradient(value, x).numpy().astype(float)

    (narrow, narrow_gradient), (wide, gradient) = (
        loss_and_gradient(*pair)
        for pair in (("mixed_float16", tf.float16), ("float32", tf.float32))
    )
    assert narrow == pytest.approx(wide, rel=1e-4) and wide > 0
    np.testing.assert_allclose(narrow_gradient, gradient, atol=0.01 * abs(gradient).max())


@pytest.mark.parametrize("wrong", [{"value_range": (1, 1)}, {"layers": []}, {"model": "googlenet"}])
def test_settings_that_would_give_no_loss_are_refused(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        PerceptualLoss(weights=None, **wrong)


def test_a_model_trains_with_the_loss_and_its_config_reads_back():
    loss = PerceptualLoss("vgg11", None, ["block1_conv1"])
    assert type(keras.losses.deserialize(keras.losses.serialize(loss))) is PerceptualLoss
    model, x = keras.Sequential([keras.layers.Conv2D(3, 1)]), blobs(32, 32)[None].astype("float32")
    model.compile(keras.optimizers.Adam(0.02), loss)
    losses = model.fit(x, x, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0] and len(model.weights) == 2
