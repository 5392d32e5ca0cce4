"""Puts PyTorch on the tests' model of CUDA's queue, for following docs/guide.md without a GPU.

Python imports this file at its start, if the directory is on PYTHONPATH. Each optimizer step
then queues 0.1 s of work on the stand-in GPU, and Tensor.item waits for that queue.
"""

import functools
import pathlib
import sys
import time
from collections.abc import Callable

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

sys.path.append(str(pathlib.Path(__file__).resolve().parents[3] / "test/e2e/testdata/stacks"))
import gpu  # noqa: E402


def waiting_item(tensor: torch.Tensor) -> Callable[[], float]:
    """Returns an item method that blocks in C, as CUDA's does, so that its caller's line is the innermost."""
    value = tensor.reshape(()).tolist()
    return functools.partial(next, map({None: value}.get, map(time.sleep, [gpu.queued()])))


launch = gpu.kernels(0.1)
register_optimizer_step_post_hook(lambda *_: launch())
torch.Tensor.item = property(waiting_item)
gpu.start()
