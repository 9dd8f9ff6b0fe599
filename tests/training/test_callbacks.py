"""Keras callbacks in our loop, and giving a finished run more epochs."""

import csv
import json
import shutil

import keras
import numpy as np
import pytest
from keras import callbacks

from keras_deepconv import Classifier, finetune, train
from keras_deepconv.errors import DeepconvWarning, UsageError
from tests.support.own_models import NAMES, color_arrays, flat, small_classifier
from tests.support.runs import saved_weights

DATA = color_arrays()


def run(folder, *listeners, **settings):
    settings = {"epochs": 3, "batch_size": 8, "class_names": NAMES} | settings
    return train(small_classifier(), DATA, folder, callbacks=list(listeners), **settings)


class Recorder(callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.calls, self.weights = [], []
        for stage in ("train", "train_batch", "test"):
            for moment in ("begin", "end"):
                self._record(f"on_{stage}_{moment}")
        self._record("on_epoch_begin")

    def _record(self, hook):
        def record(*arguments, **_):
            self.calls.append((hook, *(a for a in arguments if isinstance(a, int))))

        setattr(self, hook, record)

    def on_epoch_end(self, epoch, logs=None):
        self.calls.append(("on_epoch_end", epoch))
        self.weights.append(flat(self.model))


def test_hooks_come_in_the_order_and_with_the_numbers_of_fit(tmp_path):
    ours, theirs = Recorder(), Recorder()
    result = run(tmp_path, ours, epochs=2)

    model, count = small_classifier(), result.photos["train"] // 8 * 8
    model.compile("sgd", "sparse_categorical_crossentropy")
    images, labels = DATA[0][:count] / 255, DATA[1][:count]
    model.fit(images, labels, 8, 2, 0, [theirs], validation_data=(images, labels))
    assert ours.calls == theirs.calls
    assert (ours.params["epochs"], ours.params["steps"]) == (2, count // 8)


def test_loggers_and_checkpoints_get_kerass_names_and_change_nothing(tmp_path):
    history = callbacks.History()
    result = run(
        tmp_path / "with",
        history,
        callbacks.CSVLogger(tmp_path / "log.csv"),
        callbacks.TensorBoard(tmp_path / "board", histogram_freq=1),
        callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        callbacks.TerminateOnNaN(),
        average_decay=0.9,
    )
    run(tmp_path / "without", average_decay=0.9)

    np.testing.assert_array_equal(*(saved_weights(tmp_path / n) for n in ("with", "without")))
    assert set(history.history) == {"loss", "accuracy", "val_loss", "val_accuracy", "learning_rate"}
    with (tmp_path / "log.csv").open() as file:
        logged = [float(row["val_loss"]) for row in csv.DictReader(file)]
    assert logged == pytest.approx([row["validation_loss"] for row in result.history])
    assert list((tmp_path / "board/validation").iterdir())
    # A checkpoint holds the averaged weights that its logs describe, and is a whole model.
    best, kept = Classifier(tmp_path / f"{result.best_epoch}.keras"), Classifier(tmp_path / "with")
    assert list(best.class_names) == NAMES
    np.testing.assert_allclose(best.probabilities(DATA[0]), kept.probabilities(DATA[0]), atol=1e-6)


def test_early_stopping_ends_the_run_and_its_restored_weights_are_saved(tmp_path):
    recorder = Recorder()
    # The loss falls, so by this measure the first epoch is the best.
    stopping = callbacks.EarlyStopping(
        "val_loss", patience=2, mode="max", restore_best_weights=True
    )
    result = run(tmp_path, stopping, recorder, epochs=10)

    assert len(result.history) == 3 and result.best_epoch == 1
    assert json.loads((tmp_path / "metrics.json").read_text())["stopped_because"].startswith(
        "a call"
    )
    np.testing.assert_array_equal(saved_weights(tmp_path), recorder.weights[0])


def test_a_callback_can_stop_within_an_epoch(tmp_path):
    class Stop(callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            self.model.stop_training = batch == 1 and logs["loss"] > 0

    assert [row["step"] for row in run(tmp_path, Stop()).history] == [2]


def test_a_scheduler_gives_the_weights_of_the_same_built_in_schedule(tmp_path):
    halving = callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2 if epoch else rate)
    result = run(tmp_path / "callback", halving)
    step = {"schedule": "step", "decay_epochs": 1, "decay_factor": 0.5, "warmup_epochs": 0}
    run(tmp_path / "recipe", **step)

    assert [row["learning_rate"] for row in result.history] == pytest.approx([0.02, 0.01, 0.005])
    found, expected = (saved_weights(tmp_path / name) for name in ("callback", "recipe"))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_lowered_rate_survives_an_interruption(tmp_path, before_step):
    def lowering():
        return callbacks.ReduceLROnPlateau("loss", factor=0.1, patience=1, mode="max")

    def interrupt():
        raise KeyboardInterrupt

    before_step(12, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, lowering())
    rates = [row["learning_rate"] for row in run(tmp_path, lowering()).history]
    assert rates == pytest.approx([0.02, 0.02, 0.002])


def test_finetune_does_not_report_its_fitted_head_as_an_epoch(photos, weights, tmp_path):
    history, settings = callbacks.History(), {"image_size": 32, "epochs": 2, "batch_size": 8}
    result = finetune(
        "tiny", photos, tmp_path, weights, callbacks=[history], strategy="mirrored", **settings
    )
    assert history.epoch == [0, 1] and [row["epoch"] for row in result.history] == [0, 1, 2]
    with pytest.raises(UsageError, match="`callbacks` has no effect with mode='head'"):
        finetune("tiny", photos, tmp_path / "head", weights, mode="head", callbacks=[history])


class Freeze(callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        self.model.layers[1].trainable = False


@pytest.mark.parametrize(
    ("callback", "settings", "message"),
    [
        (callbacks.BackupAndRestore("backup"), {}, "BackupAndRestore has no effect"),
        (callbacks.SwapEMAWeights(), {}, "SwapEMAWeights has no effect"),
        (callbacks.EarlyStopping("val_auc"), {}, "EarlyStopping monitors 'val_auc'.*val_accuracy"),
        (callbacks.EarlyStopping(), {"validation_fraction": 0}, "monitors 'val_loss'"),
        (callbacks.ReduceLROnPlateau(), {"schedule": "cosine"}, "ReduceLROnPlateau sets the"),
        (callbacks.EarlyStopping, {}, "instances of keras.callbacks.Callback"),
        (Freeze(), {}, "which layers are trainable"),
    ],
)
def test_a_callback_that_cannot_be_honoured_is_refused(callback, settings, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        run(tmp_path, callback, **settings)


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_more_epochs_end_where_a_longer_run_would_have(optimizer, tmp_path):
    settings = {"schedule": "constant", "warmup_epochs": 0, "optimizer": optimizer}
    first = run(tmp_path / "continued", epochs=2, **settings)
    longer = run(tmp_path / "continued", epochs=5, **settings)
    run(tmp_path / "whole", epochs=5, **settings)

    assert longer.history[:2] == first.history and len(longer.history) == 5
    np.testing.assert_array_equal(*(saved_weights(tmp_path / n) for n in ("continued", "whole")))
    with pytest.warns(DeepconvWarning, match="already finished"):
        run(tmp_path / "continued", epochs=5, **settings)
    with pytest.raises(UsageError, match="epochs was 5 and is now 4"):
        run(tmp_path / "continued", epochs=4, **settings)


def test_more_epochs_that_do_harm_leave_the_model_as_it_was(tmp_path, before_step):
    def interrupt():
        raise KeyboardInterrupt

    def spoil(model):
        return callbacks.LambdaCallback(
            on_epoch_begin=lambda *_: model().set_weights([0 * w for w in model().get_weights()])
        )

    first = run(tmp_path, epochs=6)
    before, spoiler = saved_weights(tmp_path), spoil(lambda: spoiler.model)
    before_step(first.history[-1]["step"] + 1, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, spoiler, epochs=8)
    np.testing.assert_array_equal(saved_weights(tmp_path), before)

    longer = run(tmp_path, spoiler, epochs=8)
    assert len(longer.history) == 8 and longer.best_epoch == first.best_epoch
    np.testing.assert_array_equal(saved_weights(tmp_path), before)


def test_a_run_that_stopped_early_goes_on_with_fresh_patience(tmp_path):
    settings = {"learning_rate": 0, "stop_after": 2, "schedule": "constant", "mode": "all"}
    model = keras.models.clone_model(small_classifier())
    assert len(finetune(model, DATA, tmp_path, epochs=5, **settings).history) == 1 + 2
    assert len(finetune(model, DATA, tmp_path, epochs=9, **settings).history) == 1 + 4


def test_more_epochs_need_a_checkpoint_and_validation_photos(tmp_path):
    run(tmp_path / "blind", epochs=1, validation_fraction=0)
    with pytest.raises(UsageError, match="no validation photos"):
        run(tmp_path / "blind", epochs=2, validation_fraction=0)
    run(tmp_path / "tidied", epochs=1)
    shutil.rmtree(tmp_path / "tidied/checkpoints")
    with pytest.raises(UsageError, match="no checkpoint"):
        run(tmp_path / "tidied", epochs=2)
