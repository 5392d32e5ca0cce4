"""A trainer that uses the Python API, in hyrax's way or in a with block, on the stand-in driver."""

import sys
import time
from types import SimpleNamespace

import gpuboard


def augment():
    time.sleep(0.02)


def train(monitor):
    for step in range(150):
        with monitor.phase("augment"):
            augment()
        monitor.step(step)


if sys.argv[1] == "hyrax":
    monitor = gpuboard.GpuMonitor(SimpleNamespace(log_dir=sys.argv[2]), interval_seconds=1)
    train(monitor)
    monitor.stop()
else:
    with gpuboard.GpuMonitor(sys.argv[2]) as monitor:
        train(monitor)

report = monitor.report()
[run] = report["runs"]
assert (run["steps"]["last"], len(run["gpus"]), run["outcome"]["state"]) == (149, 2, "finished"), dict(report)
print(report)
