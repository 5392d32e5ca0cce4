"""Training loops that measure, with CUDA events, which of their lines leave the GPU idle.

A line that launches nothing stands between two events. The GPU passes the first once its queue is
empty, and cannot pass the second before the line is done. The time between them is what the line lost.
"""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Callable

import torch
from common import Products, during, main, mark

STEP_SECONDS = 0.06  # of the GPU's work


class HostLine:
    """Measures the one line in its `with` block."""

    def __init__(self) -> None:
        self.spans: list[tuple[int, torch.cuda.Event, torch.cuda.Event]] = []

    def __enter__(self) -> None:
        self.line, self.start = sys._getframe(1).f_lineno + 1, mark()

    def __exit__(self, *exception: object) -> None:
        self.spans.append((self.line, self.start, mark()))


def healthy(model: Products, host: HostLine) -> None:
    loss = model.launch()
    loss.item()


def after_sync(model: Products, host: HostLine) -> None:
    loss = model.launch()
    loss.item()
    with host:
        time.sleep(STEP_SECONDS / 2)


def hidden_work(model: Products, host: HostLine) -> None:
    loss = model.launch()
    with host:
        time.sleep(STEP_SECONDS * 2 / 3)
    loss.item()
    with host:
        time.sleep(STEP_SECONDS / 3)


def slow_loader(model: Products, host: HostLine) -> None:
    with host:
        time.sleep(STEP_SECONDS * 1.7)
    model.launch()


def loop(step: Callable[[Products, HostLine], None]) -> Callable[[float], dict[str, object]]:
    def run(seconds: float) -> dict[str, object]:
        model, host = Products(torch.float16, STEP_SECONDS), HostLine()
        for _ in during(seconds):
            step(model, host)
        torch.cuda.synchronize()
        idle: Counter[int] = Counter()
        for line, start, end in host.spans:
            idle[line] += start.elapsed_time(end) / 1000
        return {"idle_seconds": idle}

    return run


if __name__ == "__main__":
    main({step.__name__: loop(step) for step in (healthy, after_sync, hidden_work, slow_loader)})
