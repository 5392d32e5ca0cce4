"""Stands in a custom backward, which PyTorch runs on a device's own thread as it does for CUDA."""

import sys

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("acc")


def tensor() -> torch.Tensor:
    return torch._C._acc.create_empty_tensor((1,), torch.float32)


class Slow(torch.autograd.Function):
    @staticmethod
    def forward(ctx: object, x: torch.Tensor) -> torch.Tensor:
        return tensor()

    @staticmethod
    def backward(ctx: object, gradient: torch.Tensor) -> None:
        print(flush=True)
        sys.stdin.readline()  # inner


Slow.apply(tensor().requires_grad_()).backward(tensor())  # outer
