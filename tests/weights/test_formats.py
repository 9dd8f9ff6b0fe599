"""Each importer against the library that its files come from."""

import os
import sys

import h5py
import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_deepconv.applications import VGG, VGG11, VGG13, VGG16, GoogLeNet, preprocess_input
from keras_deepconv.errors import WeightsError
from keras_deepconv.weights.formats import read_checkpoint
from tests.support.caffe_files import Prototxt, caffemodel
from tests.support.random_weights import googlenet_caffemodel
from tests.support.samples import CAFFEMODEL, SHARED, needs_shared, noise

LOGITS = {"classifier_activation": None}


def assert_close(found, expected):
    assert np.ptp(expected) > 0
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def opencv(prototxt, weights, bgr, outputs):
    cv2 = pytest.importorskip("cv2")
    net = cv2.dnn.readNetFromCaffe(
        np.frombuffer(prototxt.encode(), "u1"), np.frombuffer(weights, "u1")
    )
    net.setInput(np.ascontiguousarray(bgr.transpose(0, 3, 1, 2), "float32"))
    return net.forward(outputs)


@pytest.mark.parametrize("v1", [True, False])
def test_oxford_vgg_matches_opencv(v1, tmp_path):
    net, width = Prototxt(text='input: "data" input_shape { dim: [1, 3, 64, 96] }\n'), 3
    for block, (filters, count) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)], 1):
        for position in range(1, count + 1):
            net.conv(f"conv{block}_{position}", width, filters, 3)
            width = filters
        net.pool(f"pool{block}", "MAX", 2, 2)
    net.dense("fc6", 2 * 3 * 512, 4096)
    net.dense("fc7", 4096, 4096)
    net.dense("fc8", 4096, 10, relu=False)
    path = tmp_path / "VGG.CAFFEMODEL"
    path.write_bytes(caffemodel(net.layers, v1))
    x = preprocess_input(noise(64, 96)[None])

    model = VGG16(weights=path, input_shape=(64, 96, 3), classes=10, **LOGITS)

    assert_close(model(x), opencv(net.text, caffemodel(net.layers, False), x, ["fc8"])[0])
    assert model.layers[1].name == "block1_conv1"  # Keras's convention needs no adapter.


@needs_shared
@pytest.mark.filterwarnings("error::keras_deepconv.errors.DeepconvWarning")
def test_bvlc_auxiliary_heads_match_opencv(tmp_path, crops):
    net = Prototxt(text=CAFFEMODEL.with_suffix(".deploy.prototxt").read_text())
    for head, stage, width in ((1, "4a", 512), (2, "4d", 528)):
        net.top = f"inception_{stage}/output"
        net.pool(f"loss{head}/ave_pool", "AVE", 5, 3)
        net.conv(f"loss{head}/conv", width, 128, 1)
        net.dense(f"loss{head}/fc", 2048, 1024)
        net.dense(f"loss{head}/classifier", 1024, 1000, relu=False)
    path = tmp_path / "whole.caffemodel"
    path.write_bytes(CAFFEMODEL.read_bytes() + caffemodel(net.layers, v1=True))
    bgr = crops[:1, :, :, ::-1] - np.array([104, 117, 123])
    expected = opencv(net.text, path.read_bytes(), bgr, ["loss1/classifier", "loss2/classifier"])

    found = GoogLeNet(weights=path, include_auxiliary=True, **LOGITS)(preprocess_input(crops[:1]))

    assert_close(found["aux1"], expected[0])
    assert_close(found["aux2"], expected[1])
    assert GoogLeNet(weights=path).count_params() == 6_998_552


@needs_shared
def test_a_file_that_caffe_wrote_parses_as_in_opencv():
    cv2 = pytest.importorskip("cv2")
    path = SHARED / "weights/mtcnn_det1.caffemodel"
    net = cv2.dnn.readNetFromCaffe(str(path.with_suffix(".prototxt")), str(path))
    kernel, bias = read_checkpoint(path).layers["conv2"]
    np.testing.assert_array_equal(kernel, net.getParam("conv2", 0).transpose(2, 3, 1, 0))
    np.testing.assert_array_equal(bias, net.getParam("conv2", 1).ravel())


def randomized(model):
    """Weights and batch statistics that keep the signal alive, so that a misplaced one shows."""
    import torch

    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.ndim > 1:
            tensor.normal_(0, (2 / tensor[0].numel()) ** 0.5)
        elif tensor.ndim == 1:
            tensor.uniform_(*((0.7, 1.3) if name.endswith(("var", "weight")) else (-0.2, 0.2)))
    return model.eval()


def torch_input(pixels):
    import torch

    scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(scaled, dtype=torch.float32).permute(0, 3, 1, 2)


def test_timm_safetensors_with_batch_norm_match_timm(tmp_path):
    timm = pytest.importorskip("timm")
    from safetensors.torch import save_file

    theirs, pixels = randomized(timm.create_model("vgg13_bn")), noise(224, 224)[None]
    save_file(theirs.state_dict(), tmp_path / "model.safetensors")
    ours = VGG13(weights=tmp_path / "model.safetensors", **LOGITS)
    assert_close(ours(preprocess_input(pixels)), theirs(torch_input(pixels)).detach().numpy())
    with pytest.raises(WeightsError, match="no place for its layer 'block1_conv1_bn'"):
        VGG13(False, tmp_path / "model.safetensors", batch_norm=False)


@pytest.mark.parametrize("name", ["vgg11", "vgg11_bn", "vgg13", "vgg16_bn", "vgg19", "vgg19_bn"])
def test_torchvision_convolutions_match_torchvision(name, tmp_path):
    vgg = pytest.importorskip("torchvision.models.vgg")
    import torch

    column = {"11": "A", "13": "B", "16": "D", "19": "E"}[name[3:5]]
    theirs = randomized(vgg.make_layers(vgg.cfgs[column], name.endswith("bn")))
    torch.save(theirs.state_dict(prefix="module.features."), tmp_path / "w.pth")
    pixels = noise(40, 72)[None]
    found = VGG(column, False, tmp_path / "w.pth")(preprocess_input(pixels))
    assert_close(found, theirs(torch_input(pixels)).permute(0, 2, 3, 1).detach().numpy())


def test_a_whole_torchvision_vgg_matches_torchvision(tmp_path):
    models = pytest.importorskip("torchvision.models")
    import torch

    theirs, pixels = randomized(models.vgg11(init_weights=False)), noise(224, 224)[None]
    torch.save({"epoch": 3, "state_dict": theirs.state_dict()}, tmp_path / "w.pth")
    ours = VGG11(weights=tmp_path / "w.pth", **LOGITS)
    assert_close(ours(preprocess_input(pixels)), theirs(torch_input(pixels)).detach().numpy())
    with pytest.raises(WeightsError, match="block1_lrn"):
        VGG("A-LRN", False, tmp_path / "w.pth")


@pytest.mark.parametrize("size", [(224, 224), (131, 171)])
def test_torchvision_googlenet_matches_torchvision(size, tmp_path):
    models = pytest.importorskip("torchvision.models")
    import torch

    theirs = randomized(models.googlenet(init_weights=False, transform_input=True))
    torch.save(theirs.state_dict(), tmp_path / "w.pth")
    theirs.training = True  # Returns all heads, while each layer stays in inference mode.
    pixels = noise(*size)[None]
    expected = theirs(torch_input(pixels))

    ours = GoogLeNet(True, tmp_path / "w.pth", None, (*size, 3), include_auxiliary=True, **LOGITS)

    found = ours(preprocess_input(pixels))
    for head, name in (("main", "logits"), ("aux1", "aux_logits1"), ("aux2", "aux_logits2")):
        assert_close(found[head], getattr(expected, name).detach().numpy())


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pth_file_cannot_run_code(tmp_path):
    torch = pytest.importorskip("torch")
    torch.save({"x": MakesAFolder(str(tmp_path / "ran"))}, tmp_path / "w.pth")
    with pytest.raises(WeightsError, match="could run code"):
        VGG16(weights=tmp_path / "w.pth")
    assert not (tmp_path / "ran").exists()


def test_without_pytorch_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "w.pth").write_bytes(b"x")
    with pytest.raises(WeightsError, match="pip install torch"):
        read_checkpoint(tmp_path / "w.pth")


@pytest.fixture(scope="module")
def keras_vgg16():
    return keras.applications.VGG16(weights=None, input_shape=(32, 64, 3), classes=7, **LOGITS)


@pytest.mark.parametrize("name", ["w.weights.h5", "w.keras", "w.h5"])
def test_files_that_keras_saved_load_with_and_without_the_top(name, keras_vgg16, tmp_path):
    path = tmp_path / name
    (keras_vgg16.save_weights if "weights" in name else keras_vgg16.save)(path)
    x = preprocess_input(noise(32, 64)[None])
    assert_close(VGG16(True, path, None, (32, 64, 3), classes=7, **LOGITS)(x), keras_vgg16(x))
    trunk = keras.Model(keras_vgg16.input, keras_vgg16.get_layer("block5_pool").output)
    assert_close(VGG16(False, path)(x), trunk(x))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda path: VGG("C", False, path), "vgg-c: layer 'block3_conv3' needs"),
        (lambda path: VGG("B", False, path), "no place for its layer 'block._conv3'"),
        (lambda path: VGG("E", False, path), "no layer 'block3_conv4'"),
        (lambda path: VGG16(True, path, None, (32, 64, 3)), "pass classes=7"),
        (lambda path: GoogLeNet(weights=path), "no layer 'conv1_7x7_s2'"),
    ],
)
def test_weights_of_another_network_name_the_layer(build, message, keras_vgg16, tmp_path):
    keras_vgg16.save_weights(tmp_path / "d.weights.h5")
    with pytest.raises(WeightsError, match=message):
        build(tmp_path / "d.weights.h5")


@pytest.fixture(scope="module")
def with_adapter(tmp_path_factory):
    model = GoogLeNet(weights=googlenet_caffemodel(tmp_path_factory), **LOGITS)
    assert model.layers[1].name == "input_adapter"
    return model


@pytest.mark.parametrize("name", ["w.weights.h5", "w.keras", "w.h5"])
def test_saving_keeps_the_input_convention(name, with_adapter, tmp_path):
    (with_adapter.save_weights if "weights" in name else with_adapter.save)(tmp_path / name)
    x = preprocess_input(noise(224, 224)[None])
    np.testing.assert_allclose(
        GoogLeNet(weights=tmp_path / name, **LOGITS)(x), with_adapter(x), atol=1e-5
    )


def test_hdf5_cannot_read_other_files(tmp_path):
    (tmp_path / "private").write_bytes(bytes(8))
    with h5py.File(tmp_path / "w.weights.h5", "w") as file:
        variables = file.create_group("layers/conv2d/vars")
        variables.attrs["name"] = "block1_conv1"
        variables.create_dataset("0", (2,), "f4", external=[(tmp_path / "private", 0, 8)])
    with pytest.raises(WeightsError, match="stored outside the file"):
        read_checkpoint(tmp_path / "w.weights.h5")


@pytest.mark.parametrize("suffix", ["caffemodel", "safetensors", "keras", "weights.h5", "txt"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_an_empty_or_foreign_file_gets_one_line(suffix, content, tmp_path):
    (tmp_path / f"w.{suffix}").write_bytes(content)
    with pytest.raises(WeightsError, match=rf"^[^\n]*w\.{suffix}[^\n]*$"):
        GoogLeNet(weights=tmp_path / f"w.{suffix}")


def test_a_cut_off_or_unrelated_caffemodel_gets_one_line(tmp_path, tmp_path_factory):
    whole = googlenet_caffemodel(tmp_path_factory).read_bytes()
    (tmp_path / "half.caffemodel").write_bytes(whole[: len(whole) // 2])
    unrelated = Prototxt()
    unrelated.conv("conv1", 3, 10, 3)
    (tmp_path / "other.caffemodel").write_bytes(caffemodel(unrelated.layers, v1=False))
    with pytest.raises(WeightsError, match=r"^[^\n]*half.caffemodel is cut off[^\n]*$"):
        GoogLeNet(weights=tmp_path / "half.caffemodel")
    with pytest.raises(WeightsError, match=r"^[^\n]*does not fit googlenet[^\n]*conv1_7x7_s2'\.$"):
        GoogLeNet(weights=tmp_path / "other.caffemodel")


@given(shape=st.tuples(*[st.integers(1, 4)] * 4), v1=st.booleans(), cut=st.integers(1, 400))
def test_any_caffe_kernel_reads_back_whole_or_not_at_all(shape, v1, cut, tmp_path_factory):
    kernel = np.random.default_rng(0).normal(size=shape).astype("float32")
    content = caffemodel({"conv1_1": [kernel, np.ones(shape[0])]}, v1)
    path = tmp_path_factory.getbasetemp() / "property.caffemodel"
    for length in (len(content), max(len(content) - cut, 0)):
        path.write_bytes(content[:length])
        try:
            found = read_checkpoint(path).layers["block1_conv1"][0]
        except WeightsError:
            assert length < len(content)
        else:
            np.testing.assert_array_equal(found, kernel.transpose(2, 3, 1, 0))
