"""Prints the kernel's ID of each of its threads, by the function in which that stands."""

import json
import os
import threading

ids = {"<module>": os.getpid()}
ready = threading.Barrier(3)
never, _ = os.pipe()


def first() -> None:
    ids["first"] = threading.get_native_id()
    ready.wait()
    os.read(never, 1)


def second() -> None:
    ids["second"] = threading.get_native_id()
    ready.wait()
    os.read(never, 1)


for function in first, second:
    threading.Thread(target=function, daemon=True).start()
ready.wait()
print(json.dumps(ids), flush=True)
os.read(0, 1)
