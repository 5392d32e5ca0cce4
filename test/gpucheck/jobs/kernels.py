"""Jobs that keep the load at 100% in different ways, and a trainer to time."""

from __future__ import annotations

import time
from pathlib import Path

import common
import torch
from common import Products, during, main

Truth = dict[str, float]
STEP_SECONDS = 0.1


def train(model: Products, seconds: float) -> Truth:
    for _ in during(seconds):
        model.launch().item()
    return {}


def fp32(seconds: float) -> Truth:
    return train(Products(torch.float32, STEP_SECONDS), seconds)


def bf16(seconds: float) -> Truth:
    return train(Products(torch.bfloat16, STEP_SECONDS), seconds)


def until_told(seconds: float) -> Truth:
    """Makes the file "busy" once the readings have settled, and computes until that is removed."""
    model, busy = Products(torch.float16, STEP_SECONDS), Path("busy")
    train(model, seconds / 15)
    busy.touch()
    while busy.exists():
        model.launch().item()
    return {}


def spin(seconds: float) -> Truth:
    model = Products(torch.float16, STEP_SECONDS)
    train(model, seconds / 3)
    spun = common.spin(seconds / 3)
    train(model, seconds / 3)
    return {"spin_seconds": spun}


def hang(seconds: float) -> Truth:
    train(Products(torch.float16, STEP_SECONDS), seconds / 4)
    return {"spin_seconds": common.spin(seconds * 3 / 4)}


def tiny_model(seconds: float) -> Truth:
    """A graph leaves no gap between its kernels, though each fills only a corner of the GPU."""
    model = Products(torch.float32, 0.002, size=32)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = model.launch()
    for _ in during(seconds):
        for _ in range(100):
            graph.replay()
        loss.item()
    return {}


def trainer(seconds: float) -> Truth:
    """A small model is bound by the host, so it shows any CPU time or driver lock that gpuboard takes."""
    layers = [layer for _ in range(8) for layer in (torch.nn.Linear(512, 512), torch.nn.ReLU())]
    model, batch = torch.nn.Sequential(*layers).cuda(), torch.randn(256, 512, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()

    for _ in during(seconds / 6):
        step()
    start, steps = time.perf_counter(), 0
    for _ in during(seconds * 5 / 6):
        step()
        steps += 1
    return {"seconds_per_step": (time.perf_counter() - start) / steps}


if __name__ == "__main__":
    main({job.__name__: job for job in (fp32, bf16, until_told, spin, hang, tiny_model, trainer)})
