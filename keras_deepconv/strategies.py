"""Where a job runs: `--strategy` to a `tf.distribute` strategy. Absent hardware is an error."""

import functools
import json
import os
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_deepconv._util.progress import log
from keras_deepconv.errors import UsageError, first_line, require_choice, warn

STRATEGIES = ("auto", "one_device", "mirrored", "multi_worker", "parameter_server", "tpu")


def require_tensorflow_backend() -> None:
    if keras.backend.backend() != "tensorflow":
        raise UsageError(
            f"This needs Keras's TensorFlow backend, not {keras.backend.backend()}: set "
            "KERAS_BACKEND=tensorflow before importing Keras. Only the builders run on any backend."
        )


def open_strategy(strategy: Any = "auto") -> tf.distribute.Strategy:
    """Call this before any other TensorFlow work, as clusters require.

    In a parameter-server cluster, workers and servers stay inside this call and serve.
    """
    require_tensorflow_backend()
    if isinstance(strategy, tf.distribute.Strategy):
        return strategy
    require_choice("strategy", strategy, STRATEGIES)
    return _OPENERS[_detect() if strategy == "auto" else strategy]()


def split_cpu(replicas: int) -> None:
    """Presents the CPU as several devices, to rehearse `mirrored` without GPUs."""
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(
        cpu, [tf.config.LogicalDeviceConfiguration()] * replicas
    )


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process writes the results."""
    return not is_multi_worker(strategy) or strategy.extended.should_checkpoint


def is_multi_worker(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def is_asynchronous(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.ParameterServerStrategy)


def is_tpu(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.TPUStrategy)


def has_accelerator(strategy: tf.distribute.Strategy) -> bool:
    return is_tpu(strategy) or bool(tf.config.get_visible_devices("GPU"))


def any_worker(strategy: tf.distribute.Strategy, flag: bool) -> bool:
    """Whether any process holds `flag`. Each waits here until all have arrived."""
    if not is_multi_worker(strategy):
        return flag
    votes = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant(float(flag))
    )
    return bool(strategy.reduce("SUM", votes, axis=None) > 0)


def _cluster() -> dict[str, Any]:
    try:
        cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
    except (ValueError, AttributeError) as error:
        raise UsageError(f"TF_CONFIG is not a JSON object ({first_line(error)}).") from error
    return cluster


def worker_count() -> int:
    return len(_cluster().get("worker", ())) or 1


def _tpu_in_sight() -> bool:
    # A resolver would ask the cloud's metadata server, and wait long where there is none.
    named = bool(os.environ.get("TPU_NAME"))
    return named or bool(tf.config.list_physical_devices("TPU")) or Path("/dev/accel0").exists()


def _detect() -> str:
    if "ps" in _cluster():
        return "parameter_server"
    if sum(map(len, _cluster().values())) > 1:
        return "multi_worker"
    if _tpu_in_sight():
        return "tpu"
    return "mirrored" if len(tf.config.get_visible_devices("GPU")) > 1 else "one_device"


@functools.cache  # Two such strategies in one process would reuse each other's collective keys.
def _mirrored() -> tf.distribute.Strategy:
    if tf.config.list_logical_devices("GPU"):
        return tf.distribute.MirroredStrategy()
    cpus = [device.name for device in tf.config.list_logical_devices("CPU")]
    if len(cpus) < 2:
        raise UsageError(
            "The mirrored strategy needs GPUs, and TensorFlow sees none. Use --strategy=auto, "
            "or rehearse on the CPU with --cpu_replicas=2."
        )
    return tf.distribute.MirroredStrategy(cpus)


def _resolver(strategy: str, jobs: tuple[str, ...]) -> Any:
    if missing := [job for job in jobs if not _cluster().get(job)]:
        raise UsageError(f"The {strategy} strategy needs {missing[0]!r} in TF_CONFIG's cluster.")
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if resolver.task_type not in _cluster() or not (
        0 <= resolver.task_id < len(_cluster()[resolver.task_type])
    ):
        raise UsageError("TF_CONFIG's `task` must give a type and an index within its cluster.")
    warn(
        "TensorFlow's cluster servers listen on every network interface and run any graph sent "
        "to them; keep their ports behind a firewall."
    )
    return resolver


@functools.cache  # A process can join its cluster only once.
def _multi_worker() -> tf.distribute.Strategy:
    return tf.distribute.MultiWorkerMirroredStrategy(_resolver("multi_worker", ("worker",)))


@functools.cache
def _parameter_server() -> tf.distribute.Strategy:
    resolver = _resolver("parameter_server", ("chief", "worker", "ps"))
    # Lets the coordinator outlive a worker that fails.
    os.environ.setdefault("GRPC_FAIL_FAST", "use_caller")
    if resolver.task_type != "chief":
        log.info("Serving as %s %d until stopped.", resolver.task_type, resolver.task_id)
        tf.distribute.Server(
            resolver.cluster_spec(), resolver.task_type, resolver.task_id, "grpc"
        ).join()
    return tf.distribute.ParameterServerStrategy(resolver)


@functools.cache
def _tpu() -> tf.distribute.Strategy:
    if not _tpu_in_sight():
        raise UsageError("The tpu strategy found no TPU. On a TPU VM, set TPU_NAME=local.")
    name = os.environ.get("TPU_NAME") or "local"
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu=name)
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    except (ValueError, RuntimeError, tf.errors.OpError) as error:
        raise UsageError(f"Cannot start the TPU {name!r}: {first_line(error)}.") from error


_OPENERS = {
    "one_device": tf.distribute.get_strategy,
    "mirrored": _mirrored,
    "multi_worker": _multi_worker,
    "parameter_server": _parameter_server,
    "tpu": _tpu,
}
