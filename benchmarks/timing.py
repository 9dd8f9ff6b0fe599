"""Side-by-side timing. The machine is noisy, so jobs take turns and only ratios count."""

import statistics
import subprocess
import time


def interleaved(jobs, rounds=5, turn_seconds=0.25):
    """The median over rounds of each job's best time in its turn, in seconds."""
    for job in jobs.values():
        job()
    times = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            time.sleep(0.05)  # The previous library's threads spin for a while.
            turn = []
            while sum(turn) < turn_seconds:
                turn.append(seconds(job))
            times[name].append(min(turn))
    return {name: statistics.median(values) for name, values in times.items()}


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


COMMAND = "import sys; from keras_deepconv.cli.main import main; assert not main(sys.argv[1:])"
_MEASURED = """
import atexit, re
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
"""


def fresh_process(python, code, *arguments):
    """The seconds that `code` takes in a new process, and its peak memory in MB."""
    start = time.perf_counter()
    done = subprocess.run(
        [python, "-c", _MEASURED + code, *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return time.perf_counter() - start, int(done.stdout.split()[-1]) / 1024
