"""Fine-tuning and SVMs on 800 flower photos, beside Keras's usual frozen-base recipe."""

import sys
import time
from pathlib import Path

import keras
import numpy as np
from PIL import Image, ImageOps
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import LinearSVC

import keras_deepconv
from benchmarks import fashion, results, timing
from keras_deepconv import applications
from keras_deepconv._util import files
from keras_deepconv.evaluation.metrics import wilson_interval
from keras_deepconv.inference.served.session import session
from keras_deepconv.models.run_folder import RunFolder

FLOWERS = results.SHARED / "flowers"


def keras_recipe(examples):
    """Keras's guide: squashed photos, flips, a frozen base, ten epochs of Adam on a new head."""
    names = sorted({example.label for example in examples})

    def arrays(split):
        chosen = [example for example in examples if example.split == split]
        x = [
            keras.utils.img_to_array(
                keras.utils.load_img(
                    FLOWERS / e.name, target_size=(224, 224), interpolation="bilinear"
                )
            )
            for e in chosen
        ]
        return np.stack(x), np.array([names.index(example.label) for example in chosen])

    keras.utils.set_random_seed(0)
    base = applications.GoogLeNet(
        False, results.CAFFEMODEL, input_shape=(224, 224, 3), pooling="avg"
    )
    base.trainable = False
    inputs = keras.Input((224, 224, 3))
    x = base(
        applications.preprocess_input(keras.layers.RandomFlip("horizontal")(inputs)), training=False
    )
    model = keras.Model(
        inputs, keras.layers.Dense(len(names), "softmax")(keras.layers.Dropout(0.2)(x))
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(*arrays("train"), validation_data=arrays("validation"), epochs=10, verbose=0)
    x, y = arrays("test")
    hits = int((model.predict(x, verbose=0).argmax(1) == y).sum())
    return {"top1": hits / len(y), "top1_interval": wilson_interval(hits, len(y)), "images": len(y)}


def row(label, job):
    start = time.perf_counter()
    test = job()
    return [
        label,
        test["images"],
        results.percent(test["top1"], test["top1_interval"]),
        f"{time.perf_counter() - start:.0f}",
    ]


def finetuning(scratch):
    def tuned(data, name, **settings):
        return lambda: (
            keras_deepconv.finetune(
                "googlenet", data, scratch / name, results.CAFFEMODEL, **settings
            ).test
        )

    clothes = fashion.write_folders(scratch / "fashion", train=500, val=100, test=1000)
    jobs = {
        "Flowers, `--mode=head`": tuned(FLOWERS, "a", mode="head"),
        "Flowers, Keras's frozen base": lambda: keras_recipe(
            RunFolder(scratch / "a").read_photos()
        ),
        "Flowers, default": tuned(FLOWERS, "b"),
        "Fashion-MNIST, `--mode=head`": tuned(clothes, "c", mode="head"),
        "Fashion-MNIST, default": tuned(clothes, "d"),
    }
    rows = [row(*job) for job in jobs.items()]
    results.record(
        "finetuning", ["GoogLeNet", "Test photos", "Top-1, %", "Seconds"], rows, ("openvino",)
    )


def cross_validation(scratch):
    """One run's 116 test photos leave seven points of doubt, so five runs test all 800."""
    paths = sorted(FLOWERS.glob("*/*.jpg"))
    hits = {"head": 0, "upper": 0}
    for fold in range(5):
        rows = [(p, p.parent.name, "test" * (n % 5 == fold)) for n, p in enumerate(paths)]
        table = scratch / f"{fold}.csv"
        files.write_text(table, files.csv_text(("file", "label", "split"), rows))
        for mode in hits:
            run = scratch / f"{mode}{fold}"
            test = keras_deepconv.finetune(
                "googlenet", table, run, results.CAFFEMODEL, mode=mode
            ).test
            hits[mode] += round(test["top1"] * test["images"])
    rows = [
        [f"`--mode={m}`", results.percent(n / 800, wilson_interval(n, 800))]
        for m, n in hits.items()
    ]
    header = ["Flowers, five folds", "Top-1 on all 800, %"]
    results.record("cross_validation", header, rows, ("openvino",))


def write_pairs(root, counts):
    """Photos of one or two flowers side by side. Each split draws on flowers of its own."""
    random, rows = np.random.default_rng(0), []
    paths = random.permutation(sorted(FLOWERS.glob("*/*.jpg")))
    pools = np.split(paths, [len(paths) * 70 // 100, len(paths) * 85 // 100])
    root.mkdir()
    for (split, count), pool in zip(counts.items(), pools, strict=True):
        for number in range(count):
            chosen = random.choice(pool, 1 + number % 2, replace=False)
            squares = [ImageOps.fit(Image.open(path).convert("RGB"), (256, 256)) for path in chosen]
            name = f"{split}{number}.jpg"
            Image.fromarray(np.hstack(squares)).save(root / name, quality=92)
            rows.append((name, ";".join(sorted({path.parent.name for path in chosen})), split))
    files.write_text(root / "tags.csv", files.csv_text(("file", "tags", "split"), rows))
    return root / "tags.csv"


def multi_label(scratch):
    table = write_pairs(scratch / "pairs", {"train": 560, "validation": 120, "test": 240})
    photos = [path.read_bytes() for path in sorted(table.parent.glob("test*.jpg"))]
    jobs = {
        "`--mode=head --crop=area`, a centre crop": {"mode": "head", "crop": "area"},
        "`--mode=head`": {"mode": "head"},
        "Default": {},
    }
    rows = []
    for number, (label, settings) in enumerate(jobs.items()):
        run, start = scratch / f"run{number}", time.perf_counter()
        test = keras_deepconv.finetune("googlenet", table, run, results.CAFFEMODEL, **settings).test
        seconds = time.perf_counter() - start
        with session(Path(keras_deepconv.export_model(run, scratch / "served").path)) as call:
            served = call("serving_default", photos)
        predicted = keras_deepconv.Classifier(run).probabilities(photos)
        gap = abs(np.take_along_axis(predicted, served["classes"], 1) - served["probabilities"])
        scores = [f"{test[name]:.3f}" for name in ("map", "micro_f1")]
        rows.append([label, *scores, f"{seconds:.0f}", f"{gap.max():.4f}"])
    header = [
        "GoogLeNet, 240 test photos",
        "mAP",
        "Micro F1",
        "Seconds",
        "Served minus `predict`",
    ]
    results.record("multi_label", header, rows, ("openvino",))


def descriptors(_):
    """A run's test split is too small to tell these apart, so this cross-validates."""
    paths = sorted(FLOWERS.glob("*/*.jpg"))[::4]
    labels, rows = [path.parent.name for path in paths], []
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)
    for network, weights in results.WEIGHTS.items():
        for name, scales in (("centre crop", None), ("three scales", (256, 384, 512))):
            extractor = keras_deepconv.FeatureExtractor(
                network, weights, scales=scales, normalize=True
            )
            start = time.perf_counter()
            features = extractor.extract(paths)
            seconds = (time.perf_counter() - start) / len(paths)
            accuracy = cross_val_score(LinearSVC(), features, labels, cv=folds).mean()
            interval = wilson_interval(round(accuracy * len(paths)), len(paths))
            rows.append(
                [f"{network}, {name}", results.percent(accuracy, interval), f"{seconds:.3f}"]
            )
    results.record("descriptors", ["SVM on", "Top-1, %", "Seconds a photo"], rows, ("openvino",))


FEATURES = """
import sys, keras_deepconv
maps = {"layers": ["inception_5b_output"], "pooling": "none"}
keras_deepconv.extract_features("googlenet", *sys.argv[1:], **maps)
"""


def feature_memory(scratch):
    rows = []
    for count in (160, 1600):
        (scratch / f"photos{count}").mkdir()
        for number, path in enumerate((sorted(FLOWERS.glob("*/*.jpg")) * 2)[:count]):
            (scratch / f"photos{count}/{number}.jpg").symlink_to(path)
        arguments = (scratch / f"photos{count}", scratch / f"maps{count}", results.CAFFEMODEL)
        seconds, memory = timing.fresh_process(sys.executable, FEATURES, *arguments)
        rows.append([count, f"{seconds:.0f}", f"{memory:.0f}"])
    results.record("feature_memory", ["Photos", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    parts = (finetuning, cross_validation, multi_label, feature_memory, descriptors)
    results.run_parts(parts, sys.argv[1:])
