"""Two ranks of torch.multiprocessing, each with a SummaryWriter, a monitor and a DataLoader's workers."""

import os
import time

import torch
from torch.utils.tensorboard import SummaryWriter

import gpuboard


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 100

    def __getitem__(self, index):
        time.sleep(0.05)
        return index


def train(rank, together):
    together.wait()
    with SummaryWriter("logs") as writer, gpuboard.GpuMonitor(writer) as monitor:
        for epoch in range(2):  # the workers end, and are forked anew
            for i, _ in enumerate(torch.utils.data.DataLoader(Slow(), num_workers=2, multiprocessing_context="fork")):
                writer.add_scalar("loss", 1 / (i + 1), 100 * epoch + i)
                monitor.step(torch.tensor(100 * epoch + i))
        together.wait()
        for _ in range(100):  # a live report is as old as its last sample
            report = monitor.report()
            [run] = report["runs"]
            if run["steps"]["last"] > 100:
                break
            time.sleep(0.1)
        assert os.listdir("logs/gpu") == [os.path.basename(run["name"])]
        assert run["outcome"]["state"] == "running" and run["steps"]["last"] > 100, dict(report)
        assert report["causes"][0]["phase"] == "data", dict(report)
        together.wait()


def log_without_declaring():
    writer = SummaryWriter("undeclared")
    monitor = gpuboard.GpuMonitor(writer, 0.1)
    for step in range(30):
        time.sleep(0.05)
        writer.add_scalar("loss", 1 / (step + 1), step)
    monitor.stop()
    steps = monitor.report()["runs"][0]["steps"]
    assert (steps["source"], steps["last"]) == ("events", 29), steps


if __name__ == "__main__":
    log_without_declaring()
    torch.multiprocessing.spawn(train, (torch.multiprocessing.get_context("spawn").Barrier(2),), nprocs=2)
