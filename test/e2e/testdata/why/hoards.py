"""A DataLoader's worker keeps all that it has loaded, until the host's memory runs out."""

import time

from torch.utils.data import DataLoader, Dataset

cache: list[bytes] = []


class Rows(Dataset):
    def __len__(self) -> int:
        return 1000

    def __getitem__(self, index: int) -> int:
        time.sleep(0.1)
        if index == 120:
            raise MemoryError
        cache.append(b"x" * (5 << 20))
        return index


for step, _ in enumerate(DataLoader(Rows(), num_workers=1)):
    print("step", step, "loss", 0.5, flush=True)
