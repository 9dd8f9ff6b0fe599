"""Local clusters. TensorFlow's servers listen on every interface, so each scenario runs in a
network namespace of its own, which has only loopback."""

import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support.samples import ROOT


@functools.cache
def _isolating_command():
    for flags in ("-n", "-rn"):  # The second needs no root.
        command = ["unshare", flags, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        try:
            if subprocess.run([*command, "true"], capture_output=True).returncode == 0:
                return command
        except FileNotFoundError:
            break
    return None


def run_isolated(scenario, *arguments):
    import pytest

    if _isolating_command() is None:
        assert not os.environ.get("CI"), "CI needs `unshare` and `ip`"
        pytest.skip("needs Linux's `unshare` and `ip`, for a private network")
    command = [
        *_isolating_command(),
        sys.executable,
        "-m",
        __name__,
        scenario,
        *map(str, arguments),
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-4000:]


def _start(jobs, job, index, command):
    ports = iter(range(20_000, 20_100))
    cluster = {name: [f"127.0.0.1:{next(ports)}" for _ in range(n)] for name, n in jobs.items()}
    config = json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})
    return subprocess.Popen(command, env=os.environ | {"TF_CONFIG": config})


def two_workers(*command):
    workers = [_start({"worker": 2}, "worker", index, command) for index in range(2)]
    try:
        assert [worker.wait(600) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()


def parameter_server(metrics, *command):
    """Kills one of two workers after the first epoch, and starts it again."""
    jobs = {"chief": 1, "worker": 2, "ps": 1}
    tasks = [(job, index) for job, count in jobs.items() for index in range(count)]
    chief, *servers = (_start(jobs, *task, command) for task in tasks)
    try:
        while not Path(metrics).exists() and chief.poll() is None:
            time.sleep(0.02)
        servers[1].kill()
        servers[1].wait()
        assert not json.loads(Path(metrics).read_text())["finished"]
        servers[1] = _start(jobs, "worker", 1, command)
        assert chief.wait(800) == 0
    finally:
        for process in (chief, *servers):
            process.kill()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
