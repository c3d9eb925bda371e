"""Mosaic, scale, shift, flip and colour as one pass over the batch: each output pixel looks up its source."""

import numpy as np
import torch
from torch import Tensor

from seatrial.training.augmentation import Layout


def pack(layout: Layout, starts: np.ndarray, sizes: np.ndarray) -> tuple[Tensor, Tensor]:
    """The `tiles` and `frames` of `warp`. `starts` (B, 4) says where in the bank each tile's image begins."""
    tiles = np.concatenate([starts[..., None], layout.corners, sizes[layout.rows]], -1)
    frames = np.column_stack([layout.gain, layout.offset, layout.pivot, layout.canvas, layout.colour])
    return torch.from_numpy(tiles.astype(np.int64)), torch.from_numpy(frames.astype(np.float32))


def _sample(pixels: Tensor, tiles: Tensor, frames: Tensor, size: int) -> Tensor:
    """(B, S, S, 4) bilinear samples. Nothing rotates, so rows and columns are worked out apart."""
    tiles = tiles.to(torch.int32 if len(pixels) < 1 << 30 else torch.int64)
    gain, offset, pivot = frames[:, :6, None, None].chunk(3, 1)
    # Axes: batch, x or y, the lower or the upper neighbour, output position.
    exact = (torch.arange(size, device=pixels.device) + 0.5 - offset) / gain - 0.5
    fraction = exact - exact.floor()
    taps = torch.cat([exact.floor(), exact.floor() + 1], 2).to(tiles.dtype)
    past_pivot = taps >= pivot
    # A tile axis comes second. Whatever falls off its tile is made so negative that it clamps to the grey pixel.
    local = taps[:, None] - tiles[:, :, 1:3, None, None]
    on_canvas = (taps >= 0) & (taps < frames[:, 6, None, None, None])
    valid = (local >= 0) & (local < tiles[:, :, 3:5, None, None]) & on_canvas[:, None]
    row_start = tiles[:, :, 0, None, None] + local[:, :, 1] * tiles[:, :, 3, None, None]
    columns = torch.where(valid[:, :, 0], local[:, :, 0], -len(pixels))
    rows = torch.where(valid[:, :, 1], row_start, -len(pixels))
    right, low = past_pivot[:, :1], past_pivot[:, 1:]
    columns = torch.where(right, columns[:, 1::2], columns[:, ::2])  # of the upper tiles, of the lower tiles
    rows = torch.where(low, rows[:, 2:], rows[:, :2])  # of the left tiles, of the right tiles

    def tap(i: int, j: int) -> Tensor:
        is_low, is_right = low[:, 0, i, :, None].to(tiles.dtype), right[:, 0, j, None, :].to(tiles.dtype)
        upper, lower = columns[:, 0, j, None, :], columns[:, 1, j, None, :]
        left, other = rows[:, 0, i, :, None], rows[:, 1, i, :, None]
        index = (upper + left).addcmul_(is_low, lower - upper).addcmul_(is_right, other - left).clamp_(min=0)
        return pixels.index_select(0, index.flatten()).view(torch.uint8).view(len(tiles), size, 4 * size).float()

    across = fraction[:, 0].repeat_interleave(4, -1)
    blended = tap(0, 0).lerp_(tap(0, 1), across).lerp_(tap(1, 0).lerp_(tap(1, 1), across), fraction[:, 1].mT)
    return blended.unflatten(2, (size, 4))


def _recolour(rgb: Tensor, colour: Tensor) -> Tensor:
    """(B, H, W, 3+) from 0 to 255, through HSV, to (B, H, W, 3) from 0 to 1."""
    red, green, blue = (rgb[..., channel].contiguous() for channel in range(3))
    hue_shift, saturation, brightness = colour.T[..., None, None]
    value = torch.maximum(red, green).clamp_(min=blue)
    chroma = value - torch.minimum(red, green).clamp_(max=blue)
    # Hue is in sixths of a turn, from -3 to 3. Either way round from red, one of green and blue rises, then
    # red falls, then the other rises. So the distance from red is the sum of those three movements.
    rise = (green + blue).sub_(red).sub_(value - chroma).div_(chroma + 1e-9).add_(1)
    hue = rise.copysign_(green - blue).add_(6 * hue_shift)
    depth = chroma.mul_(saturation).div_(value + 1e-9).clamp_(max=1)
    value = value.mul_(brightness / 255).clamp_(max=1)
    depth *= value

    def channel(centre: int) -> Tensor:
        away = (hue - centre).abs_().sub_(3).abs_().neg_().add_(2).clamp_(0, 1)
        return torch.addcmul(value, depth, away, value=-1)

    return torch.stack([channel(0), channel(2), channel(-2)], -1)


def warp(pixels: Tensor, tiles: Tensor, frames: Tensor, size: int) -> Tensor:
    """(B, 3, S, S) channels-last RGB from 0 to 1, out of a bank's pixels."""
    return _recolour(_sample(pixels, tiles, frames, size), frames[:, 7:]).permute(0, 3, 1, 2)
