"""The trainer of docs/guide.md. It is plain PyTorch, and knows nothing of gpuboard."""

import argparse
import threading
import time

import torch
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter

BATCH = 8


class Samples(Dataset[torch.Tensor]):
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args

    def __len__(self) -> int:
        return BATCH * 800

    def __getitem__(self, index: int) -> torch.Tensor:
        if index // BATCH == self.args.hang_at:
            threading.Event().wait()  # a reply that never comes
        if index // BATCH == self.args.fail_at:
            raise ValueError(f"sample {index} is corrupt")
        time.sleep(0.01)  # a slow disk
        return torch.randn(64)


def train(args: argparse.Namespace) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.Linear(64, 64, device=device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = DataLoader(Samples(args), BATCH, num_workers=args.workers)
    with SummaryWriter(args.logdir) as writer:
        for step, batch in enumerate(loader):
            batch = batch.to(device)
            loss = (model(batch) - batch).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            writer.add_scalar("loss", loss.item(), step)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logdir")
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--hang-at", type=int, metavar="STEP")
    parser.add_argument("--fail-at", type=int, metavar="STEP")
    train(parser.parse_args())
