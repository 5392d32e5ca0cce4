"""Measures what the Python API costs the program that uses it, in CPU time.

PYTHONPATH=python PATH=bin:$PATH python3 bench/api.py
"""

import tempfile
import time
import timeit

import gpuboard

CALLS = 100_000

with tempfile.TemporaryDirectory() as logdir, gpuboard.GpuMonitor(logdir) as monitor:
    for call in "monitor.step(1000)", "with monitor.phase('data'): pass":
        seconds = min(timeit.repeat(call, timer=time.thread_time, number=CALLS, globals=globals()))
        print(f"{call}: {1e6 * seconds / CALLS:.2f} µs")
