"""Logs 60 losses through tensorboardX and W&B, and prints how many W&B kept."""

import glob
import time

import wandb
from wandb.proto import wandb_internal_pb2
from wandb.sdk.internal import datastore

run = wandb.init(mode="offline", sync_tensorboard=True)
from tensorboardX import SummaryWriter  # noqa: E402 (W&B patches it in init)

with SummaryWriter("logs", flush_secs=1) as writer:
    for step in range(60):
        writer.add_scalar("train/loss", 1 / (step + 1), step)
        writer.flush()
        time.sleep(0.2)
run.finish()
wandb.teardown()  # its service may close the file only after finish has returned

store = datastore.DataStore()
store.open_for_scan(glob.glob("wandb/offline-run-*/run-*.wandb")[0])
keys = []
while (data := store.scan_data()) is not None:
    record = wandb_internal_pb2.Record.FromString(data)
    keys += [item.key or "/".join(item.nested_key) for item in record.history.item]
print(keys.count("train/loss"), sum("GPU" in key for key in keys))
