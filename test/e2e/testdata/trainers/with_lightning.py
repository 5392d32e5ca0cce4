"""Trains with the defaults of Lightning, which writes metrics.csv where there is no TensorBoard.

With the argument "rich" or "tqdm" it has no logger, and shows that kind of bar.
"""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import RichProgressBar, TQDMProgressBar
from slow_data import BATCH, STEPS, Data, Model
from torch.utils.data import DataLoader


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = Model()

    def training_step(self, batch):
        loss = self.model(**batch)["loss"]
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", self.model(**batch)["loss"])  # a new column, so the file is rewritten

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


bars = [{"rich": RichProgressBar, "tqdm": TQDMProgressBar}[kind]() for kind in sys.argv[1:]]
trainer = lightning.Trainer(max_epochs=2, callbacks=bars, logger=not bars)
trainer.fit(Module(), DataLoader(Data(STEPS // 2), BATCH), DataLoader(Data(3, delay=0), BATCH))
