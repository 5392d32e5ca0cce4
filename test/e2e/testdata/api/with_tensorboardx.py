"""hyrax's way, with its writer. TensorBoard must find the GPUs beside the loss."""

from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
from tensorboardX import SummaryWriter

import gpuboard

writer = SummaryWriter(log_dir="logs")
monitor = gpuboard.GpuMonitor(writer, interval_seconds=1)
writer.add_scalar("loss", 0.5, 1)
monitor.stop()
writer.close()

runs = EventMultiplexer().AddRunsFromDirectory("logs").Reload()
assert runs.Scalars(".", "loss")[0].value == 0.5
assert runs.Scalars(monitor.report()["runs"][0]["name"], "GPU_0/load")[0].value == 50
