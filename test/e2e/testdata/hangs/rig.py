"""Steers the stand-in's GPUs, and plays the parts of CUDA and of a launcher."""

import ctypes
import functools
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

AWAY = 30  # seconds off the GPU, which is twice what it takes to end a hung job
RANK = int(os.environ.get("RANK", 0))
GPU = os.environ.get("LOCAL_RANK", "*")


def tell(**values: object) -> None:
    with open(os.environ["STANDIN"], "a") as script:
        script.write("".join(f"{GPU} {key} {value}\n" for key, value in values.items()))


def hold() -> None:
    tell(used=30000, processes=f"{os.getpid()}:29000")


def idle() -> None:
    tell(load=0, power=120, busy=0)


def spin(watts: int = 135) -> None:
    tell(load=100, power=watts, busy=0)


def train(seconds: int = 25, watts: int = 520) -> None:
    """Leaves the GPU idle."""
    hold()
    tell(load=95, power=watts, busy=45)
    for _ in range(10 * seconds):
        time.sleep(0.05)
        time.sleep(0.05)
    idle()


def compute(seconds: float = AWAY) -> None:
    """Takes a tenth of a core."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        burst = time.thread_time() + 0.02
        while time.thread_time() < burst:
            sum(range(10_000))
        time.sleep(0.18)


def block() -> None:
    os.read(os.pipe()[0], 1)


class Stuck:
    """A tensor behind a collective that never ends. Like CUDA's, its wait burns a core in C."""

    def __init__(self) -> None:
        os.nice(19)
        libc, self.lock = ctypes.CDLL(None), ctypes.pointer(ctypes.c_int())
        libc.pthread_spin_init(self.lock, 0)
        libc.pthread_spin_lock(self.lock)
        self.item = functools.partial(libc.pthread_spin_lock, self.lock)


def connect(service: str) -> socket.socket:
    """Reaches the test's server, which is outside the job."""
    connection = socket.create_connection(("127.0.0.1", int(os.environ["PORT"])))
    connection.sendall(service.encode() + b"\n")
    return connection


def two_ranks(job: Callable[[], None]) -> Callable[[], None]:
    """Launches a rank for each GPU. The launch ends with rank 0."""

    def launch() -> None:
        if "RANK" in os.environ:
            return job()
        variables = [{"RANK": n, "LOCAL_RANK": n, "WORLD_SIZE": "2"} for n in "01"]
        first, second = (subprocess.Popen([sys.executable, *sys.argv], env=os.environ | v) for v in variables)
        first.wait()
        second.kill()

    return launch


def set_title() -> None:
    """Does as setproctitle does: it copies the variables, and wipes those that /proc shows."""
    for name, value in os.environ.items():
        os.putenv(name, value)
    start, end = map(int, Path("/proc/self/stat").read_text().split()[49:51])
    ctypes.memset(start, 0, end - start)
