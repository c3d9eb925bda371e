"""Training's batch norm and SiLU as one operation on an NVIDIA GPU.

A channels-last map is a table with a row for each pixel. Each way takes three kernels: one sums parts of the rows, one
adds the parts up, and one writes the result. Sums have 32 bits, and their order is fixed.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_TILE = 4096
"""Values that a program handles at once."""
_MAX_PARTS = 512
_CHANNELS_TO_FINISH = 8


@triton.jit
def _locate_tile(tile, pixels, channels, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """The rows (ROWS, 1) and columns (1, COLUMNS) of a tile, and which of its places exist."""
    row = (tile.to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]
    column = (tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    return row, column, (row < pixels) & (column < channels)


@triton.jit
def _store_part(parts, first, second, channels, COLUMNS: tl.constexpr):
    """Sum two tiles over their rows, into this program's row of `parts` (parts, 2, channels)."""
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    place = parts + tl.program_id(1) * 2 * channels + column
    tl.store(place, tl.sum(first, 0), column < channels)
    tl.store(place + channels, tl.sum(second, 0), column < channels)


@triton.jit
def _add_up_parts(parts, part_count, column, channels, PARTS: tl.constexpr):
    part = tl.arange(0, PARTS)[:, None]
    place = parts + part * 2 * channels + column[None, :]
    exists = (part < part_count) & (column[None, :] < channels)
    return tl.sum(tl.load(place, exists, 0), 0), tl.sum(tl.load(place + channels, exists, 0), 0)


@triton.jit
def _normalise(x, weight, bias, statistics, row, column, exists, channels):
    """The standardised values, the norm's output, and its slope."""
    is_channel = column < channels
    mean = tl.load(statistics + column, is_channel, 0)
    inverse_std = tl.load(statistics + channels + column, is_channel, 0)
    standard = (tl.load(x + row * channels + column, exists, 0).to(tl.float32) - mean) * inverse_std
    scale = tl.load(weight + column, is_channel, 0)
    return standard, standard * scale + tl.load(bias + column, is_channel, 0), scale * inverse_std


@triton.jit
def _pass_back_silu(grad_output, grad_stride, normed, row, column, exists):
    sigmoid = tl.sigmoid(normed)
    gradient = tl.load(grad_output + row * grad_stride + column, exists, 0).to(tl.float32)
    return gradient * sigmoid * (1 + normed * (1 - sigmoid))


@triton.jit(do_not_specialize=["pixels"])
def _sum_moments(x, parts, pixels, channels, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """Of each value less the first row's, so that a large mean does not drown the variance."""
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    squares = tl.zeros((ROWS, COLUMNS), tl.float32)
    for tile in range(tl.program_id(1), tl.cdiv(pixels, ROWS), tl.num_programs(1)):
        row, column, exists = _locate_tile(tl.cast(tile, tl.int32), pixels, channels, ROWS, COLUMNS)
        first = tl.load(x + column, column < channels, 0).to(tl.float32)
        values = tl.where(exists, tl.load(x + row * channels + column, exists, 0).to(tl.float32) - first, 0)
        total += values
        squares += values * values
    _store_part(parts, total, squares, channels, COLUMNS)


@triton.jit(do_not_specialize=["part_count", "pixels", "channels"])
def _finish_moments(
    x,
    parts,
    statistics,
    running_mean,
    running_var,
    batches_tracked,
    part_count,
    pixels,
    channels,
    momentum,
    eps,
    PARTS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """`statistics` (2, channels) gets the means, and one over the standard deviations."""
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    exists = column < channels
    total, squares = _add_up_parts(parts, part_count, column, channels, PARTS)
    offset = total / pixels
    variance = tl.maximum(squares / pixels - offset * offset, 0, propagate_nan=tl.PropagateNan.ALL)
    mean = tl.load(x + column, exists, 0).to(tl.float32) + offset
    tl.store(statistics + column, mean, exists)
    tl.store(statistics + channels + column, tl.rsqrt(variance + eps), exists)

    old_mean = tl.load(running_mean + column, exists, 0)
    old_variance = tl.load(running_var + column, exists, 0)
    unbiased = variance * pixels / (pixels - 1)
    tl.store(running_mean + column, old_mean + momentum * (mean - old_mean), exists)
    tl.store(running_var + column, old_variance + momentum * (unbiased - old_variance), exists)
    if tl.program_id(0) == 0:
        tl.store(batches_tracked, tl.load(batches_tracked) + 1)


@triton.jit(do_not_specialize=["pixels"])
def _write_output(x, weight, bias, statistics, output, pixels, channels, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    for tile in range(tl.program_id(1), tl.cdiv(pixels, ROWS), tl.num_programs(1)):
        row, column, exists = _locate_tile(tl.cast(tile, tl.int32), pixels, channels, ROWS, COLUMNS)
        _, normed, _ = _normalise(x, weight, bias, statistics, row, column, exists, channels)
        tl.store(output + row * channels + column, normed * tl.sigmoid(normed), exists)


@triton.jit(do_not_specialize=["pixels"])
def _sum_gradients(
    x,
    weight,
    bias,
    statistics,
    grad_output,
    grad_stride,
    parts,
    pixels,
    channels,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    grad_weight = tl.zeros((ROWS, COLUMNS), tl.float32)
    grad_bias = tl.zeros((ROWS, COLUMNS), tl.float32)
    for tile in range(tl.program_id(1), tl.cdiv(pixels, ROWS), tl.num_programs(1)):
        row, column, exists = _locate_tile(tl.cast(tile, tl.int32), pixels, channels, ROWS, COLUMNS)
        standard, normed, _ = _normalise(x, weight, bias, statistics, row, column, exists, channels)
        gradient = _pass_back_silu(grad_output, grad_stride, normed, row, column, exists)
        grad_weight += gradient * standard
        grad_bias += gradient
    _store_part(parts, grad_weight, grad_bias, channels, COLUMNS)


@triton.jit(do_not_specialize=["part_count", "channels"])
def _finish_gradients(parts, sums, part_count, channels, PARTS: tl.constexpr, COLUMNS: tl.constexpr):
    """`sums` (2, channels) gets the gradients of the weight and the bias."""
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    grad_weight, grad_bias = _add_up_parts(parts, part_count, column, channels, PARTS)
    tl.store(sums + column, grad_weight, column < channels)
    tl.store(sums + channels + column, grad_bias, column < channels)


@triton.jit(do_not_specialize=["pixels"])
def _write_grad_input(
    x,
    weight,
    bias,
    statistics,
    grad_output,
    grad_stride,
    sums,
    grad_input,
    pixels,
    channels,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    for tile in range(tl.program_id(1), tl.cdiv(pixels, ROWS), tl.num_programs(1)):
        row, column, exists = _locate_tile(tl.cast(tile, tl.int32), pixels, channels, ROWS, COLUMNS)
        standard, normed, slope = _normalise(x, weight, bias, statistics, row, column, exists, channels)
        gradient = _pass_back_silu(grad_output, grad_stride, normed, row, column, exists)
        grad_weight = tl.load(sums + column, column < channels, 0)
        grad_bias = tl.load(sums + channels + column, column < channels, 0)
        through_statistics = (grad_bias + standard * grad_weight) / pixels
        tl.store(grad_input + row * channels + column, slope * (gradient - through_statistics), exists)


class _Launch:
    """How the kernels divide a (B, C, H, W) map."""

    def __init__(self, x: Tensor) -> None:
        channels = x.shape[1]
        pixels = x.numel() // channels
        columns = 16 if channels % 32 else 32
        rows = _TILE // columns
        tiles = triton.cdiv(pixels, rows)
        column_blocks = triton.cdiv(channels, columns)
        self.part_count = min(tiles, max(_MAX_PARTS // column_blocks, 1))
        self.summing_grid = (column_blocks, self.part_count)
        self.writing_grid = (column_blocks, min(tiles, 8 * _MAX_PARTS))
        self.finishing_grid = (triton.cdiv(channels, _CHANNELS_TO_FINISH),)
        self.tiling = {"pixels": pixels, "channels": channels, "ROWS": rows, "COLUMNS": columns, "num_warps": 8}
        self.finishing = {
            "part_count": self.part_count,
            "channels": channels,
            "PARTS": _MAX_PARTS,
            "COLUMNS": _CHANNELS_TO_FINISH,
        }


def _as_table(gradient: Tensor) -> tuple[Tensor, int]:
    """It and the stride of its rows. A slice of a channels-last map, as a concatenation passes back, is not copied."""
    _, channels, height, width = gradient.shape
    row_stride = gradient.stride(3)
    if gradient.stride() == (height * width * row_stride, 1, width * row_stride, row_stride):
        return gradient, row_stride
    return gradient.contiguous(memory_format=torch.channels_last), channels


class NormSilu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        launch = _Launch(x)
        parts = weight.new_empty(launch.part_count, 2, len(weight))
        statistics = weight.new_empty(2, len(weight))
        output = torch.empty_like(x)
        _sum_moments[launch.summing_grid](x, parts, **launch.tiling)
        _finish_moments[launch.finishing_grid](
            x,
            parts,
            statistics,
            norm.running_mean,
            norm.running_var,
            norm.num_batches_tracked,
            pixels=launch.tiling["pixels"],
            momentum=norm.momentum,
            eps=norm.eps,
            **launch.finishing,
        )
        _write_output[launch.writing_grid](x, weight, bias, statistics, output, **launch.tiling)
        ctx.save_for_backward(x, weight, bias, statistics)
        return output

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, _, _ = ctx.saved_tensors
        launch = _Launch(x)
        inputs = (*ctx.saved_tensors, *_as_table(grad_outputs[0]))
        parts = weight.new_empty(launch.part_count, 2, len(weight))
        sums = weight.new_empty(2, len(weight))
        grad_input = torch.empty_like(x)
        _sum_gradients[launch.summing_grid](*inputs, parts, **launch.tiling)
        _finish_gradients[launch.finishing_grid](parts, sums, **launch.finishing)
        _write_grad_input[launch.writing_grid](*inputs, sums, grad_input, **launch.tiling)
        return grad_input, *sums, None
