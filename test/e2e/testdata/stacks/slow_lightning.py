import time

import gpu
import lightning
import torch


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 14

    def __getitem__(self, index):
        with gpu.timed("data"):
            time.sleep(1.2)  # data
        return torch.ones(4)


def tally():
    with gpu.timed("other"):
        time.sleep(0.8)  # other


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def on_train_start(self):
        gpu.start()

    def training_step(self, batch):
        gpu.launch()
        time.sleep(0.4)  # hidden
        gpu.synchronize()
        tally()
        return self.layer(batch).square().sum()

    def on_save_checkpoint(self, checkpoint):
        with gpu.timed("checkpoint"):
            time.sleep(5)  # checkpoint

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


saver = lightning.pytorch.callbacks.ModelCheckpoint(every_n_train_steps=6)
trainer = lightning.Trainer(accelerator="cpu", max_epochs=1, callbacks=[saver], enable_progress_bar=False)
trainer.fit(Model(), torch.utils.data.DataLoader(Samples()))
