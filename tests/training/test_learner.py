"""The training step: its arithmetic, and its sameness across devices."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv.dispatch.recipes import RECIPES, find_recipe
from keras_deepconv.errors import DeepconvWarning, UsageError
from keras_deepconv.training.health import LossWatch
from keras_deepconv.training.history import History
from keras_deepconv.training.objectives import Classification, Interface
from keras_deepconv.training.schedules import learning_rate
from tests.support.learners import RECIPE, ArrayFeed, after_steps, make_learner, tiny_model


@pytest.fixture(scope="module")
def mirrored():
    return strategies.open_strategy("mirrored")


@pytest.fixture(scope="module")
def on_one_device():
    return after_steps(make_learner(), 3)


def test_three_steps_are_pytorchs_sgd_with_weight_decay():
    torch = pytest.importorskip("torch")
    learner = make_learner(recipe=RECIPE.replace(label_smoothing=0.1))
    batch = ArrayFeed().batch
    x = torch.tensor(learner.objective.inputs(batch, True).numpy()).permute(0, 3, 1, 2) / 64
    weights = [torch.tensor(w, requires_grad=True) for w in learner.model.get_weights()]
    groups = [{"params": weights[::2], "weight_decay": 0.05}, {"params": weights[1::2]}]
    optimizer, total = torch.optim.SGD(groups, lr=0.01, momentum=0.9), 0
    for _ in range(3):
        maps = torch.nn.functional.conv2d(x, weights[0].permute(3, 2, 0, 1), weights[1]).relu()
        logits = maps.permute(0, 2, 3, 1).flatten(1) @ weights[2] + weights[3]
        loss = torch.nn.functional.cross_entropy(
            logits, torch.tensor(batch["labels"]).long(), label_smoothing=0.1
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += 8 * loss.item()

    found = after_steps(learner, 3)

    np.testing.assert_allclose(
        found[:-3], torch.cat([w.flatten() for w in weights]).detach(), atol=1e-6
    )
    assert (found[-3], found[-1]) == (pytest.approx(total), 24)


@pytest.mark.parametrize(
    "options",
    [{}, {"xla": True}, {"accumulation_steps": 2}, {"accumulation_steps": 4, "xla": True}],
)
@pytest.mark.parametrize("replicas", [1, 2])
def test_replicas_accumulation_and_xla_change_nothing(replicas, options, mirrored, on_one_device):
    found = after_steps(make_learner(mirrored if replicas == 2 else None, **options), 3)
    np.testing.assert_allclose(found, on_one_device, atol=1e-5)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_stays_near_float32(policy, mirrored, on_one_device):
    learner = make_learner(mirrored, policy=policy, scale_loss=policy == "mixed_float16")
    found = after_steps(learner, 3)
    assert learner.model.layers[2].compute_dtype == policy[6:]
    np.testing.assert_allclose(found[:-3], on_one_device[:-3], atol=0.01)


def test_an_overflowing_step_is_skipped_and_the_loss_scale_halved():
    learner = make_learner(policy="mixed_float16", scale_loss=True)
    before, scale = learner.model.get_weights(), learner.state["loss_scale"]
    scale.assign(2.0**24)
    after_steps(learner, 1)
    np.testing.assert_array_equal(learner.model.get_weights()[0], before[0])
    assert scale.numpy() == 2.0**23


def test_replicas_stay_identical_and_finite_over_300_steps(mirrored):
    recipe = RECIPE.replace(average_decay=0.9)
    learner = make_learner(
        mirrored, recipe, build=lambda: tiny_model(0.5, True), accumulation_steps=2
    )
    assert np.isfinite(after_steps(learner, 300)).all()
    assert learner.totals.numpy()[-1] == 2400
    assert np.abs(learner.model.layers[3].moving_mean.numpy()).min() > 0
    for variable in tf.nest.flatten(learner.state):
        np.testing.assert_array_equal(*variable.values)


def test_dropout_differs_between_replicas(mirrored):
    def keep_all_or_drop():
        x = inputs = keras.Input((8, 8, 3))
        x = keras.layers.Dropout(0.5)(keras.layers.Rescaling(0, 1)(keras.layers.Flatten()(x)))
        return keras.Model(inputs, keras.layers.Dense(3, kernel_initializer="zeros")(x))

    feed = ArrayFeed()
    feed.batch["labels"] = np.array([0, -1, -1, -1] * 2, "int32")  # One row on each replica.
    learner = make_learner(mirrored, build=keep_all_or_drop)
    after_steps(learner, 1, feed)
    # Each input was kept by neither replica, one or both; equal masks never give one.
    assert len(np.unique(learner.model.get_weights()[0][:, 0].round(6))) == 3


def test_the_average_is_warmed_up():
    learner = make_learner(recipe=RECIPE.replace(average_decay=0.9999))
    expected = 0
    for step in range(3):
        after_steps(learner, 1)
        decay = step / (step + 10)
        expected = decay * expected + (1 - decay) * learner.model.get_weights()[0]
    np.testing.assert_allclose(learner.scored[0], expected, atol=1e-6)


def test_each_score_belongs_to_its_head():
    labels = {"labels": tf.constant([0, 0, 1, 1])}
    outputs = {
        "aux2": np.eye(5)[[4] * 4],
        "main": 3 * np.eye(5)[[0, 0, 1, 1]],
        "aux1": np.eye(5)[[0] * 4],
    }
    scores = Classification(
        None, [1] * 5, interface=Interface("caffe", {"aux1": 0.3, "aux2": 0.3})
    ).scores(outputs, labels, True)
    means = {name: np.mean(value) for name, value in scores.items()}
    assert [means[name] for name in ("accuracy", "aux1_accuracy", "aux2_accuracy")] == [1, 0.5, 0]
    main, aux1, aux2 = np.log(np.exp(3) + 4) - 3, np.log(np.e + 4) - 0.5, np.log(np.e + 4)
    assert means["loss"] == pytest.approx(main + 0.3 * (aux1 + aux2))


def test_balanced_classes_weigh_the_same():
    objective = Classification(None, [9, 1], balance_classes=True)
    losses = objective.scores(np.zeros((10, 2)), {"labels": tf.constant([0] * 9 + [1])}, True)[
        "loss"
    ]
    assert np.sum(losses[:9]) == pytest.approx(losses[9]) == pytest.approx(5 * np.log(2))


def test_schedules_follow_the_papers():
    def rate(name, epoch, plateaus=0):
        return float(
            learning_rate(RECIPES[name], tf.constant(int(100 * epoch), tf.int64), 100, plateaus)
        )

    assert [rate("googlenet", e) for e in (7.99, 8, 16)] == pytest.approx([0.01, 0.0096, 0.009216])
    assert [rate("vgg", 50, n) for n in (0, 3)] == pytest.approx([1e-2, 1e-5])
    peak = RECIPES["modern"].learning_rate
    assert [rate("modern", e) / peak for e in (1.49, 3, 31.5, 60)] == pytest.approx(
        [0.5, 1, 0.5, 0], abs=1e-6
    )


def test_the_vgg_rate_is_cut_three_times_and_then_the_run_ends():
    history, cuts = History(), []
    while not history.stopped_because:
        epoch = len(history.epochs) + 1
        history.add(
            {"epoch": epoch, "validation_accuracy": min(epoch, 2), "validation_loss": 1},
            RECIPES["vgg"],
        )
        cuts.append(history.plateaus)
    assert (history.best_epoch, cuts) == (2, [0] * 5 + [1] * 4 + [2] * 4 + [3] * 4 + [4])


@pytest.mark.parametrize("name", RECIPES)
def test_a_changed_recipe_survives_its_file(name, tmp_path):
    recipe = RECIPES[name].replace(epochs=3, flip=False, scales=(300, 400))
    recipe.save(tmp_path / "r.json")
    assert find_recipe(tmp_path / "r.json") == recipe != RECIPES[name]
    with pytest.raises(UsageError, match="no setting 'epoch'"):
        recipe.replace(epoch=3)


def test_a_run_at_chance_is_diagnosed_and_a_learning_one_is_not():
    learning, stuck = LossWatch(1.6, 0.01), LossWatch(1.6, 0.01)
    with pytest.warns(
        DeepconvWarning, match="After 200 steps .* no better than guessing"
    ) as caught:
        for step in range(1, 400):
            learning.see(1.6 - step / 1000, step, 1)
            stuck.see(1.601, step, 1)
    assert len(caught) == 1


def test_absent_hardware_is_an_error(monkeypatch):
    monkeypatch.delenv("TPU_NAME", raising=False)
    monkeypatch.delenv("TF_CONFIG", raising=False)
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", None)
    for name, message in (
        ("tpu", "no TPU"),
        ("multi_worker", "TF_CONFIG"),
        ("parameter_server", "TF_CONFIG"),
    ):
        with pytest.raises(UsageError, match=message):
            strategies.open_strategy(name)


def test_detection_tries_the_local_tpu_and_never_falls_back(monkeypatch):
    def resolver(tpu):
        raise ValueError(f"asked for {tpu}")

    monkeypatch.delenv("TPU_NAME", raising=False)
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", resolver)
    monkeypatch.setattr(
        tf.config, "list_physical_devices", lambda kind: ["a device"] * (kind == "TPU")
    )
    with pytest.raises(UsageError, match="asked for local"):
        strategies.open_strategy("auto")
