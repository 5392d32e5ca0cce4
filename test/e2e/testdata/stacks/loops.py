"""Runs the loop that its argument names, on the model of CUDA's queue."""

import concurrent.futures
import sys
import time
from collections.abc import Iterator

import gpu

forward, backward, loss = gpu.kernels(0.03), gpu.kernels(0.06), gpu.Tensor()


def steps() -> Iterator[int]:
    gpu.start()
    end, step = time.monotonic() + 40, 0
    while time.monotonic() < end:
        yield (step := step + 1)


def after_a_wait() -> None:
    for _ in steps():
        forward()
        backward()
        time.sleep(0.05)  # hidden
        loss.item()
        with gpu.timed("after_a_wait"):
            time.sleep(0.06)  # after_a_wait


def in_a_thread() -> None:
    def train() -> None:
        for _ in steps():
            with gpu.timed("in_a_thread"):
                time.sleep(0.09)  # in_a_thread
            backward()
            loss.cpu()

    concurrent.futures.ThreadPoolExecutor().submit(train).result()


def now_and_then() -> None:
    for step in steps():
        backward()
        if step % 10 == 0:
            loss.item()
            with gpu.timed("now_and_then"):
                time.sleep(0.4)  # now_and_then


def run_batches(batches: int) -> None:
    for _ in range(batches):
        backward()
        loss.item()


def train() -> None:
    run_batches(1)


def validate() -> None:
    run_batches(5)


def at_full_load() -> None:
    for _ in steps():
        train()
        validate()


globals()[sys.argv[1]]()
