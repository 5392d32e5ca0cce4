"""What the jobs share. Run alone, it names PyTorch and its GPU, or fails."""

from __future__ import annotations

import ctypes
import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping

import torch

# One warp for each block polls a flag, as a collective does, until a deadline in nanoseconds.
SPIN_PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 flag, .param .u64 length)
{
    .reg .pred %go;
    .reg .u32 %value;
    .reg .u64 %flag, %end, %now;
    ld.param.u64 %flag, [flag];
    cvta.to.global.u64 %flag, %flag;
    ld.param.u64 %end, [length];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    ld.volatile.global.u32 %value, [%flag];
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %go, %now, %end;
    setp.eq.and.u32 %go, %value, 0, %go;
    @%go bra again;
    ret;
}
"""
SPIN_BLOCKS, SPIN_THREADS = 8, 32


def mark() -> torch.cuda.Event:
    """Returns an event that has the time at which the GPU gets this far."""
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def seconds_of(launch: Callable[[], object]) -> float:
    """Returns the GPU's time for what is launched."""
    start = mark()
    launch()
    end = mark()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000


def during(seconds: float) -> Iterator[None]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield


class Products:
    """Matrix products that keep any GPU busy for about the same time."""

    def __init__(self, dtype: torch.dtype, seconds: float, size: int = 4096) -> None:
        torch.backends.cuda.matmul.allow_tf32 = False
        self.a, self.b, self.out = (torch.randn(size, size, device="cuda", dtype=dtype) for _ in range(3))
        self.count = 10
        seconds_of(self.launch)  # this one loads the library
        self.count = max(1, round(self.count * seconds / seconds_of(self.launch)))

    def launch(self) -> torch.Tensor:
        """Queues them, and returns a number that is ready when they are done."""
        for _ in range(self.count):
            torch.mm(self.a, self.b, out=self.out)
        return self.out[0, 0]


def spin(seconds: float) -> float:
    """Runs a kernel that waits for a flag which nobody sets. Returns how long that took."""
    if torch.version.cuda is None:  # ROCm takes no PTX, and PyTorch has a kernel that watches the clock
        cycles_per_second = 1e8 / seconds_of(lambda: torch.cuda._sleep(10**8))
        return seconds_of(lambda: torch.cuda._sleep(int(seconds * cycles_per_second)))

    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if status := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with CUDA error {status}")

    flag = torch.zeros(1, device="cuda", dtype=torch.int32)  # which also makes the context current
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuModuleLoadData", ctypes.byref(module), SPIN_PTX)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"spin")
    values = ctypes.c_uint64(flag.data_ptr()), ctypes.c_uint64(int(seconds * 1e9))
    parameters = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    shape = SPIN_BLOCKS, 1, 1, SPIN_THREADS, 1, 1
    return seconds_of(lambda: call("cuLaunchKernel", kernel, *shape, 0, stream, parameters, None))


def main(jobs: Mapping[str, Callable[[float], Mapping[str, object]]]) -> None:
    """Runs the job that the arguments name, for as long as they say, and prints its truth."""
    name, seconds = sys.argv[1], float(sys.argv[2])
    print(json.dumps({"seconds": seconds, **jobs[name](seconds)}))


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} sees no GPU")
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
