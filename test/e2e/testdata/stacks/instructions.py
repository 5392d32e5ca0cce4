"""Stands at each kind of instruction in turn, and prints what gpuboard should make of it."""

import itertools
import queue
import sys
import threading

numbers = itertools.count()
results: queue.SimpleQueue[object] = queue.SimpleQueue()
blocks = results.get  # in C, as a tensor's methods do


class Tensor:
    item = items = cpu = to = nonzero = float = __float__ = __bool__ = __format__ = __getitem__ = blocks

    def norm(self, *_: object) -> "Tensor":
        return self

    def __gt__(self, _: object) -> "Tensor":
        return self


MANY_NAMES = "x and (" + ", ".join(f"n{i}" for i in range(300)) + ") if 0 > i else 0; "
CASES: list[tuple[str, str, object]] = [
    ("sync", "x.item()", 1),
    ("sync", "y = [i, x.norm(i + 1).item()]", 1),
    ("sync", "(x\n .norm()\n .item())", 1),
    ("sync", MANY_NAMES + "x.item()", 1),
    ("sync", "float(x.norm())", 1.0),
    ("sync", "if x: pass", True),
    ("sync", "if x > 5: pass", True),
    ("sync", "y = not x", True),
    ("sync", "f'{x:.3f}'", ""),
    ("sync", "'%.3f' % x", 1.0),
    ("copy", "x.cpu()", 1),
    ("copy", "x.to(-i, timeout=None)", 1),
    ("select", "x[i]", 1),
    ("select", "x.nonzero()", 1),
    ("host", "x.items()", 1),
    ("host", "x.float()", 1),
    ("host", "blocks(x.item and i)", 1),
    ("host", "y = x.item; y()", 1),
]


def release(result: object) -> None:
    sys.stdin.readline()
    results.put(result)


def stand(op: str, source: str, result: object, in_function: bool) -> None:
    names = {"x": Tensor(), "i": 1, "blocks": blocks}
    name = f"<stdin {next(numbers)}>"
    if in_function:
        exec(compile(f"def f():\n {source}", name, "exec"), names)
    code = compile("f()" if in_function else source, name, "exec")
    for _ in range(100):  # so that Python specializes it
        results.put(result)
        exec(code, names)
    thread = threading.Thread(target=release, args=[result])
    thread.start()
    print(op, name, repr(source[-40:]), sep="\t", flush=True)
    exec(code, names)
    thread.join()


for case in CASES:
    stand(*case, in_function=False)
    stand(*case, in_function=True)
