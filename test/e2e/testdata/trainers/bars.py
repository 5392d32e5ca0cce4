"""Opens progress bars. At each stop it prints what a reader should see, and waits for a line."""

import io
import sys
import threading
from fractions import Fraction

from rich.console import Console
from rich.progress import Progress
from tqdm import tqdm

SCREEN = io.StringIO()


def stop(*bars: str) -> None:
    print("; ".join(bars), file=sys.__stdout__, flush=True)  # rich takes over sys.stdout
    sys.stdin.readline()


class Subclass(tqdm):
    """Has enough attributes of its own to outgrow the keys that a class shares."""

    def __init__(self) -> None:
        for i in range(40):
            setattr(self, f"extra{i}", i)
        super().__init__(total=2**40, initial=2**35, file=SCREEN)


def tour() -> None:
    stop()
    with tqdm(total=3, desc="Époques", file=SCREEN) as outer:
        outer.update()
        with tqdm(file=SCREEN) as inner:
            inner.update(7.5)
            inner.set_postfix(loss=0.25)
            stop("Époques 1/3", " 7/0 loss=0.25")
        vars(outer)  # turns its values into a dict
        stop("Époques 1/3")
    with tqdm(total=9, disable=True), tqdm(initial=Fraction(1), file=SCREEN), Subclass():
        stop(f" {2**35}/{2**40}")
    with Progress(console=Console(file=SCREEN, force_terminal=True)) as progress:
        progress.add_task("hidden", visible=False)
        task = progress.add_task("Training", total=500, loss=1.5)
        progress.advance(task, 300)
        stop("Training 300/500 loss=1.5, ")
    stop()


def race() -> None:
    """Counts in thousands, among other numbers that reuse the memory of each count that is freed."""
    with tqdm(total=10**15, file=SCREEN) as bar:
        threading.Thread(target=stop, daemon=True).start()
        others = [0] * 3
        while True:
            bar.update(1000)
            others[bar.n % 3] = bar.n + 7
            del others[0]
            others.append(bar.n + 11)


{"tour": tour, "race": race}[sys.argv[1]]()
