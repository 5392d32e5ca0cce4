import time

import gpu
import torch
import transformers


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 14

    def __getitem__(self, index):
        with gpu.timed("data"):
            time.sleep(1.2)  # data
        return {"x": torch.ones(4)}


def tally():
    with gpu.timed("other"):
        time.sleep(0.8)  # other


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def forward(self, x):
        gpu.launch()
        time.sleep(0.4)  # hidden
        gpu.synchronize()
        tally()
        return {"loss": self.layer(x).square().sum()}

    def state_dict(self, *args, **kwargs):
        with gpu.timed("checkpoint"):
            time.sleep(3)  # checkpoint
        return super().state_dict(*args, **kwargs)


arguments = transformers.TrainingArguments(
    "out", use_cpu=True, num_train_epochs=1, per_device_train_batch_size=1, save_steps=6, disable_tqdm=True
)
trainer = transformers.Trainer(Model(), arguments, train_dataset=Samples())
gpu.start()
trainer.train()
