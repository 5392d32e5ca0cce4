"""A loop with a progress bar, in one of the shapes that scripts give it. A step takes DELAY seconds."""

import os
import sys
import time
from collections.abc import Iterator

DELAY = float(os.environ["DELAY"])
STEPS = int(os.environ["STEPS"])
EPOCHS = 4
due = 0.0


def batches(count: int) -> Iterator[int]:
    """Gives batches at a fixed rate, so that a busy CPU hardly changes the pace."""
    global due
    for batch in range(count):
        due = (due or time.monotonic()) + DELAY
        time.sleep(max(0, due - time.monotonic()))
        yield batch


def with_tqdm() -> None:
    from tqdm import tqdm

    for _ in tqdm(range(3), desc="Loading checkpoint shards"):
        time.sleep(0.5)
    for _ in tqdm(range(EPOCHS)):
        for _ in tqdm(batches(STEPS // EPOCHS), total=STEPS // EPOCHS, leave=False):
            pass
        for _ in tqdm(range(50), desc="Validation", leave=False):
            pass


def with_rich() -> None:
    from rich.progress import track

    for _ in track(batches(STEPS), total=STEPS):
        pass


def with_print() -> None:
    for step in batches(STEPS):
        if step % 10 == 0:
            print(f"iter {step}: loss {1 / (step + 1):.4f}", flush=True)
        if step % 50 == 0:
            print(f"val step {step // 50} loss 0.9", flush=True)


{"tqdm": with_tqdm, "rich": with_rich, "text": with_print}[sys.argv[1]]()
