"""The builders, passes and augmentation on a GPU, under Keras's JAX or PyTorch backend.

Run it as `KERAS_BACKEND=jax python -m benchmarks.accelerator`. It needs no TensorFlow and no
weights. It first checks the GPU's answers against the processor's, and fails if they differ.
"""

import functools

import keras
import numpy as np
import torch
import torchvision

from benchmarks import results, timing
from keras_deepconv import applications, layers, passes
from keras_deepconv.passes.optimizing import fold_all
from keras_deepconv.records import TORCHVISION_INPUT

BACKEND = keras.backend.backend()
RANDOM = np.random.default_rng(0)
BUILDERS = {
    "googlenet": applications.GoogLeNet,
    "googlenet-bn": functools.partial(applications.GoogLeNet, batch_norm=True),
    "googlenet-torchvision": functools.partial(applications.GoogLeNet, variant="torchvision"),
    **{f"vgg-{c.lower()}": functools.partial(applications.VGG, c) for c in ("A", "A-LRN", *"BCDE")},
}
if BACKEND == "jax":
    import jax


def exact_arithmetic(is_exact):
    """By default both libraries round float32 products to TF32."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = not is_exact
    if BACKEND == "jax":
        jax.config.update("jax_default_matmul_precision", "highest" if is_exact else None)


def gap(found, expected):
    found, expected = map(keras.ops.convert_to_numpy, (found, expected))
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def built(name):
    # Keras cannot make a dropout layer off PyTorch's default device.
    return BUILDERS[name](
        weights=None, classifier_activation=None, initializer="he_normal", dropout=0.0
    )


def network_gaps():
    x = RANDOM.normal(0, 50, (2, 224, 224, 3)).astype("float32")
    for name in BUILDERS:
        model = built(name)
        with keras.device("cpu:0"):
            twin = built(name)
            twin.set_weights(model.get_weights())
            expected = twin(x)
        yield name, gap(model(x), expected)
        yield f"{name}, optimised", gap(passes.optimize(model, "gpu")(x), expected)


def layer_gaps():
    images = RANDOM.uniform(0, 255, (8, 256, 300, 3)).astype("float32")
    for layer in (
        *(
            kind(224)
            for kind in (layers.RandomCrop, layers.RandomScaleCrop, layers.RandomResizedCrop)
        ),
        *(
            kind()
            for kind in (layers.RandomFlip, layers.PCAColorShift, layers.PhotometricDistortion)
        ),
    ):
        draws = RANDOM.random((8, layer.draw_count), "float32")
        if isinstance(layer, layers.RandomResizedCrop):
            # Bilinear and bicubic. The other two filters break an exact tie by its last bit.
            draws[:, -1] = np.where(draws[:, -1] < 0.5, 0.1, 0.9)
        yield type(layer).__name__, device_gap(layer.transform, images, draws)
        copies = keras.ops.convert_to_numpy(layer(images[[0] * 16], training=True))
        assert len(np.unique(copies.reshape(16, -1), axis=0)) > 1, "The copies must differ."
    yield "preprocess_input", device_gap(applications.preprocess_input, images)
    adapter = layers.InputAdapter(**vars(TORCHVISION_INPUT))
    yield "InputAdapter", device_gap(adapter, images)
    regions = np.tile(np.float32([[10, 20, 200, 150], [90, 40, 130, 100]]), (8, 1, 1))
    pooling = layers.RegionPooling(4, 1)
    yield "RegionPooling", device_gap(lambda *pair: pooling(list(pair)), images, regions)


def device_gap(function, *arrays):
    with keras.device("cpu:0"):
        expected = function(*map(keras.ops.convert_to_tensor, arrays))
    return gap(function(*map(keras.ops.convert_to_tensor, arrays)), expected)


def in_torch(model, x):
    """As a CUDA graph, which takes Python's share out, as compiling does for JAX."""
    graph = torch.cuda.CUDAGraph()
    with torch.inference_mode():
        for _ in range(3):
            model(x)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            model(x)
    return lambda: (graph.replay(), torch.cuda.synchronize(), model, x)


def in_jax(model, x):
    values = [
        [v.value for v in some]
        for some in (model.trainable_variables, model.non_trainable_variables)
    ]
    compiled = jax.jit(lambda values, x: model.stateless_call(*values, x)[0])
    x = jax.device_put(x)
    return lambda: compiled(values, x).block_until_ready()


def timings():
    torch.backends.cudnn.benchmark, columns = True, {}
    for name, theirs in (("googlenet-torchvision", "googlenet"), ("vgg-d", "vgg16")):
        model = built(name)
        options = {"aux_logits": False} if theirs == "googlenet" else {}
        peer = getattr(torchvision.models, theirs)(init_weights=False, **options).eval()
        peer = peer.to("cuda", memory_format=torch.channels_last)
        variants = {
            "Our builder": model,
            "With folding": fold_all(model),
            "With folding and merged 1x1s": passes.optimize(model, "gpu"),
        }
        for batch in (1, 64):
            x = RANDOM.normal(0, 50, (batch, 224, 224, 3)).astype("float32")
            jobs = {label: in_jax(variant, x) for label, variant in variants.items()}
            jobs["torchvision"] = in_torch(peer, torch.tensor(x).cuda().permute(0, 3, 1, 2))
            found = timing.interleaved(jobs)
            columns[f"{theirs}, {batch}"] = {job: 1000 * t / batch for job, t in found.items()}
    rows = [[job, *(f"{column[job]:.3f}" for column in columns.values())] for job in jobs]
    header, machine = ["Milliseconds an image", *columns], torch.cuda.get_device_name()
    results.record("accelerator", header, rows, ("jax", "torch"), machine)


def main():
    exact_arithmetic(True)
    gaps = dict([*layer_gaps(), *network_gaps()])
    print(BACKEND, {name: f"{value:.1e}" for name, value in gaps.items()})
    assert max(gaps.values()) < 1e-3
    if BACKEND == "jax":
        exact_arithmetic(False)
        timings()


if __name__ == "__main__":
    main()
