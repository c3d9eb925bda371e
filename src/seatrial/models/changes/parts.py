"""Small modules that several changes use."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def mean_of(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)


def plain_depthwise(width: int, kernel: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width, bias=bias)


class ChannelNorm(nn.LayerNorm):
    """Layer norm over the channels of a map."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class ChannelWeights(nn.Module):
    """(B, C, 1, 1) weights from one small network, shared by the channels' means and maxima."""

    def __init__(self, width: int, squeeze: int) -> None:
        super().__init__()
        hidden = width // squeeze
        self.net = nn.Sequential(
            nn.Conv2d(width, hidden, 1, bias=False), nn.ReLU(), nn.Conv2d(hidden, width, 1, bias=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        return (self.net(mean_of(x)) + self.net(x.amax((2, 3), keepdim=True))).sigmoid()


class SpatialGate(nn.Module):
    def __init__(self, bias: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.conv(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)).sigmoid()


def sample_at(x: Tensor, across: Tensor, down: Tensor, outside: str) -> Tensor:
    """Bilinear samples of a map at (B, H, W) positions, in which pixel centres are whole numbers."""
    grid = torch.stack([(2 * across + 1) / x.shape[3] - 1, (2 * down + 1) / x.shape[2] - 1], -1)
    return functional.grid_sample(x.float(), grid, padding_mode=outside, align_corners=False).to(x.dtype)


def deformed_taps(x: Tensor, offsets: Tensor, weights: Tensor, stride: int = 1) -> Tensor:
    """(B, C, 9, H, W) weighted values at the 3x3 taps, each moved by its pair (down, across) of the 18 offsets.

    The samples come channels first, and mixing the two layouts at this size would cost more than sampling.
    """
    offsets, weights = offsets.contiguous(), weights.contiguous()
    rows, columns = (torch.arange(n, device=x.device) * stride for n in offsets.shape[2:])
    taps = torch.arange(9, device=x.device)[:, None, None]
    down = offsets[:, ::2].float() + (taps // 3 - 1 + rows[:, None])
    across = offsets[:, 1::2].float() + (taps % 3 - 1 + columns)
    return sample_at(x, across.flatten(1, 2), down.flatten(1, 2), "zeros").unflatten(2, (9, -1)) * weights[:, None]
