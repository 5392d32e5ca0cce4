"""A plain loop. Under torchrun, the other ranks spin while the first saves."""

import os
import subprocess
import time

import gpu
import torch
import torch.distributed as dist


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        time.sleep(1.2)  # worker
        return torch.ones(4)


def tally():
    with gpu.timed("other"):
        time.sleep(1.3)  # other


def save(model):
    state = {"model": model.state_dict(), "more than a pipe holds": torch.zeros(1 << 18)}
    slow_disk = subprocess.Popen("sleep 8; cat >/dev/null", shell=True, stdin=subprocess.PIPE)
    with slow_disk, gpu.timed("checkpoint"):
        torch.save(state, slow_disk.stdin)  # checkpoint


def main():
    distributed = "RANK" in os.environ
    model = torch.nn.Linear(4, 1)
    if distributed:
        dist.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    # An epoch has one batch, so the worker cannot run ahead.
    loader = torch.utils.data.DataLoader(Samples(), num_workers=1, persistent_workers=True)
    gpu.start()
    for step in range(14):
        with gpu.timed("data"):
            (batch,) = loader  # data
        model(batch).square().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        gpu.launch()
        time.sleep(0.4)  # hidden
        gpu.synchronize()
        tally()
        if step in (5, 11):
            if gpu.rank == 0:
                save(model)
            if distributed:
                with gpu.spinning(), gpu.timed("checkpoint"):
                    dist.barrier()
    if distributed:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
