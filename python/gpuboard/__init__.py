"""Put a training job's GPUs in TensorBoard, and see where GPU time was lost.

    import gpuboard

    with gpuboard.GpuMonitor("runs/exp1") as monitor:
        for step, batch in enumerate(loader):
            train(batch)
            monitor.step(step)
    print(monitor.report())

All of the work is done by the gpuboard command, in a child process.
"""

from ._monitor import GpuMonitor
from ._report import Report

__all__ = ["GpuMonitor", "Report"]


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._binary import find_distribution

    distribution = find_distribution()
    return distribution.version if distribution else "0+unknown"
