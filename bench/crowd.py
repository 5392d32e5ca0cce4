"""Programs for the part "crowd": crowd.py training, crowd.py standstill, or crowd.py crowd SIZE."""

import itertools
import os
import resource
import socket
import sys
import threading
import time


def connect(count: int) -> list[socket.socket]:
    """Returns both ends of so many loopback connections."""
    ends: list[socket.socket] = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        for _ in range(count):
            ends += socket.create_connection(server.getsockname()), server.accept()[0]
    return ends


def training() -> None:
    for step in itertools.count():
        print(f"step {step} loss 0.5", flush=True)
        time.sleep(0.5)


def standstill() -> None:
    client, _silent_server = connect(1)
    client.recv(1)


def crowd(size: int) -> None:
    """Prints a line once all are there. They all end when stdin does."""
    readers = [os.posix_spawnp("cat", ["cat"], os.environ) for _ in range(size)]
    for _ in range(size):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    ends = connect(size)
    print(len(ends), "sockets", flush=True)
    for pid in readers:
        os.waitpid(pid, 0)


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
