"""Training's batch norm and SiLU as one operation on a CPU, where apart they take a third of a step."""

import math
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

from seatrial.models.yolo import norm_kernels

_LANES = 256


def _rows(x: Tensor) -> np.ndarray:
    pixels, channels = x.numel() // x.shape[1], x.shape[1]
    parts = math.gcd(pixels, norm_kernels.PARTS)
    in_a_row = math.gcd(pixels // parts, 1 << (_LANES // channels).bit_length())
    x = x.detach().permute(0, 2, 3, 1).contiguous()
    return (x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).numpy().reshape(parts, -1, in_a_row * channels)


class _NormSilu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        out = torch.empty_like(x, memory_format=torch.channels_last)
        arrays = (tensor.detach().numpy() for tensor in (weight, bias, norm.running_mean, norm.running_var))
        ctx.kept = norm_kernels.forward(_rows(x), *arrays, norm.momentum, norm.eps, _rows(out))
        ctx.save_for_backward(x)
        return out

    @staticmethod
    def backward(ctx: Any, *flows: Tensor) -> tuple[Tensor | None, ...]:
        [x] = ctx.saved_tensors
        out = torch.empty_like(x, memory_format=torch.channels_last)
        of_weight, of_bias = norm_kernels.backward(_rows(x), _rows(flows[0]), *ctx.kept, _rows(out))
        return out, torch.from_numpy(of_weight), torch.from_numpy(of_bias), None


def _use_torchs_threads() -> None:
    """The two share one OpenMP runtime, whose count Numba resets when it starts."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def norm_silu(x: Tensor, norm: nn.Module) -> Tensor:
    if isinstance(norm, nn.BatchNorm2d) and norm.training and x.is_cpu and x.numel() > x.shape[1]:
        _use_torchs_threads()
        return _NormSilu.apply(x, norm.weight, norm.bias, norm)
    return nn.functional.silu(norm(x), inplace=not torch.is_grad_enabled())
