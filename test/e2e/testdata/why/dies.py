"""Three ranks train until the second dies in the way that the argument names."""

import ctypes
import os
import signal
import sys
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset

HOW = sys.argv[1]
IS_DOOMED = os.environ["RANK"] == "1"


class Rows(Dataset):
    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> torch.Tensor:
        if HOW == "worker" and IS_DOOMED and index == 20:
            os.kill(os.getpid(), signal.SIGKILL)
        return torch.ones(4)


def fail() -> None:
    if HOW == "exception":
        raise PermissionError("the token " + "hunter2" + " was refused")  # exception
    if HOW == "segfault":
        ctypes.string_at(0)  # segfault
    if HOW == "interrupt":
        open("ready", "w").close()


def main() -> None:
    store = "file://" + os.path.abspath("ranks")
    dist.init_process_group("gloo", init_method=store, rank=int(os.environ["RANK"]), world_size=3)
    for step, batch in enumerate(DataLoader(Rows(), num_workers=int(HOW == "worker"))):
        dist.all_reduce(batch)
        print("step", step, "loss", 0.5, flush=True)
        time.sleep(0.02)
        if IS_DOOMED and step == 30:
            fail()


if __name__ == "__main__":
    main()
