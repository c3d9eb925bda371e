"""Training's batch norm and SiLU as one operation on a CPU, where apart they take a third of a step."""

import math
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

from seatrial.models.yolo import norm_kernels

_MIN_LANES = 256
"""A row takes more pixels until it holds more values than this, if the number of pixels divides so far."""


def _to_kernel_layout(x: Tensor) -> np.ndarray:
    """A (B, C, H, W) map as (parts, rows, lanes). If the map is channels-last, this is a view of it."""
    channels = x.shape[1]
    pixels = x.numel() // channels
    parts = math.gcd(pixels, norm_kernels.PARTS)
    pixels_per_row = math.gcd(pixels // parts, 1 << (_MIN_LANES // channels).bit_length())
    x = x.detach().permute(0, 2, 3, 1).contiguous()
    if x.dtype == torch.bfloat16:
        x = x.view(torch.uint16)
    return x.numpy().reshape(parts, -1, pixels_per_row * channels)


class _NormSilu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        output = torch.empty_like(x, memory_format=torch.channels_last)
        ctx.lane_terms, ctx.inverse_std = norm_kernels.forward(
            _to_kernel_layout(x),
            weight.detach().numpy(),
            bias.detach().numpy(),
            norm.running_mean.numpy(),
            norm.running_var.numpy(),
            norm.momentum,
            norm.eps,
            _to_kernel_layout(output),
        )
        ctx.save_for_backward(x)
        return output

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        [x] = ctx.saved_tensors
        [grad_output] = grad_outputs
        grad_input = torch.empty_like(x, memory_format=torch.channels_last)
        grad_weight, grad_bias = norm_kernels.backward(
            _to_kernel_layout(x),
            _to_kernel_layout(grad_output),
            ctx.lane_terms,
            ctx.inverse_std,
            _to_kernel_layout(grad_input),
        )
        return grad_input, torch.from_numpy(grad_weight), torch.from_numpy(grad_bias), None


def _match_torch_threads() -> None:
    """Numba and torch share one OpenMP runtime, whose count of threads Numba resets when it starts."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def norm_silu(x: Tensor, norm: nn.Module) -> Tensor:
    has_kernel = x.is_cpu and x.dtype in (torch.float32, torch.bfloat16)
    has_variance = x.numel() > x.shape[1]  # torch refuses a map of a single pixel
    if isinstance(norm, nn.BatchNorm2d) and norm.training and has_kernel and has_variance:
        _match_torch_threads()
        return _NormSilu.apply(x, norm.weight, norm.bias, norm)
    return nn.functional.silu(norm(x), inplace=not torch.is_grad_enabled())
