"""A model of CUDA's queue, which drives the stand-in's GPU. It is no real GPU.

Kernels are queued and run later. The GPU is busy while its queue is not empty, and the
host blocks in a wait, or when the queue is full. Like NVML's, the load and the power
are means over the last second.
"""

import atexit
import collections
import contextlib
import dataclasses
import functools
import json
import os
import threading
import time
from collections.abc import Callable, Iterator

DEPTH = 1.0  # the seconds of work that fill the queue
IDLE_WATTS, SPIN_WATTS, WORK_WATTS = 130, 150, 550


@dataclasses.dataclass
class Span:
    """A time for which the GPU has load."""

    start: float
    end: float
    watts: float

    def within(self, start: float, end: float) -> float:
        return max(0, min(self.end, end) - max(self.start, start))


rank = int(os.environ.get("LOCAL_RANK", 0))
spans: collections.deque[Span] = collections.deque(maxlen=1000)
busy_until = 0.0
lost: dict[str, float] = collections.defaultdict(float)


def blocking(seconds: Callable[[], float]) -> Callable[[], None]:
    """Returns a function that blocks in C, as CUDA's do, so that its caller's line is the innermost."""
    return functools.partial(next, map(time.sleep, iter(seconds, None)))


def queued() -> float:
    return max(0, busy_until - time.monotonic())


def kernels(on_gpu: float, on_host: float = 0) -> Callable[[], None]:
    """Returns a function that queues so many seconds of work, and takes so many to do it."""

    def enqueue() -> float:
        global busy_until
        start = time.monotonic() + queued()
        busy_until = start + on_gpu
        spans.append(Span(start, busy_until, WORK_WATTS))
        return max(on_host, queued() - DEPTH)

    return blocking(enqueue)


launch = kernels(0.8)
synchronize = blocking(queued)


class Tensor:
    item = cpu = staticmethod(synchronize)


@contextlib.contextmanager
def spinning() -> Iterator[None]:
    span = Span(time.monotonic(), float("inf"), SPIN_WATTS)
    spans.append(span)
    yield
    span.end = time.monotonic()


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    """Counts the time for which the queue is empty, in a block that adds nothing to it."""
    empty_at = time.monotonic() + queued()
    yield
    lost[name] += max(0, time.monotonic() - empty_at)


def tell(**values: object) -> None:
    with open(os.environ["STANDIN"], "a") as script:
        script.write("".join(f"{rank} {key} {value}\n" for key, value in values.items()))


def publish() -> None:
    while True:
        now = time.monotonic()
        shares = [(span.within(now - 1, now), span.watts) for span in list(spans)]
        power = IDLE_WATTS + sum(share * (watts - IDLE_WATTS) for share, watts in shares)
        tell(load=min(100, round(100 * sum(share for share, _ in shares))), power=round(power))
        time.sleep(0.1)


def start() -> None:
    tell(used=30000, processes=f"{os.getpid()}:29000")
    threading.Thread(target=publish, daemon=True).start()
    atexit.register(finish)


def finish() -> None:
    spans.clear()
    tell(load=0, power=IDLE_WATTS)
    with open(f"lost{rank}.json", "w") as file:
        json.dump(lost, file)
