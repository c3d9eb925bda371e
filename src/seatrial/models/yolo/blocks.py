"""Blocks that the YOLO families share.

Attribute names (`cv1`, `m`, ...) are the keys of published checkpoints, so they cannot change.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

Unit = Callable[[int], nn.Module]
"""Makes a module that keeps the given width."""


class Conv(nn.Module):
    """Convolution, batch norm and, unless `linear`, SiLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, linear: bool = False
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs, eps=0.001, momentum=0.03)
        self.linear = linear

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn(self.conv(x))
        return x if self.linear else functional.silu(x, inplace=not torch.is_grad_enabled())


def depthwise(width: int, linear: bool = False) -> Conv:
    return Conv(width, width, 3, groups=width, linear=linear)


class Bottleneck(nn.Module):
    """Two 3x3 convolutions, usually with a residual sum."""

    def __init__(self, width: int, squeeze: int = 1, residual: bool = True) -> None:
        super().__init__()
        self.cv1 = Conv(width, width // squeeze, 3)
        self.cv2 = Conv(width // squeeze, width, 3)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        y = self.cv2(self.cv1(x))
        return x + y if self.residual else y


class ThreeConv(nn.Module):
    """Units in series beside a bypass (C3, C3k)."""

    def __init__(self, inputs: int, outputs: int, unit: Unit, repeats: int) -> None:
        super().__init__()
        hidden = outputs // 2
        self.cv1 = Conv(inputs, hidden)
        self.cv2 = Conv(inputs, hidden)
        self.cv3 = Conv(2 * hidden, outputs)
        self.m = nn.Sequential(*(unit(hidden) for _ in range(repeats)))

    def forward(self, x: Tensor) -> Tensor:
        return self.cv3(torch.cat([self.m(self.cv1(x)), self.cv2(x)], 1))


class Split(nn.Module):
    """Halve the channels, chain units from the second half, and join every piece (C2f, C3k2)."""

    def __init__(self, inputs: int, outputs: int, unit: Unit, repeats: int, ratio: float) -> None:
        super().__init__()
        self.hidden = int(outputs * ratio)
        self.cv1 = Conv(inputs, 2 * self.hidden)
        self.cv2 = Conv((2 + repeats) * self.hidden, outputs)
        self.m = nn.ModuleList(unit(self.hidden) for _ in range(repeats))

    def forward(self, x: Tensor) -> Tensor:
        pieces = list(self.cv1(x).chunk(2, 1))
        for unit in self.m:
            pieces.append(unit(pieces[-1]))
        return self.cv2(torch.cat(pieces, 1))


class Sppf(nn.Module):
    """Three 5x5 max pools in series, all kept."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.cv1 = Conv(inputs, inputs // 2)
        self.cv2 = Conv(2 * inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        pieces = [self.cv1(x)]
        for _ in range(3):
            pieces.append(functional.max_pool2d(pieces[-1], 5, 1, 2))
        return self.cv2(torch.cat(pieces, 1))


class Attention(nn.Module):
    """Self-attention over all pixels, with a depthwise convolution of the values for position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = max(width // 64, 1)
        self.qkv = Conv(width, 2 * width, linear=True)
        self.proj = Conv(width, width, linear=True)
        self.pe = depthwise(width, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        batch, width, rows, columns = x.shape
        key_width = width // self.heads // 2
        # (B, heads, pixels, channels): each head's channels run query, key, value.
        per_head = self.qkv(x).permute(0, 2, 3, 1).reshape(batch, rows * columns, self.heads, -1).transpose(1, 2)
        query, key, value = per_head.split([key_width, key_width, 2 * key_width], -1)
        mixed = (query @ key.mT * key_width**-0.5).softmax(-1) @ value

        def as_map(heads: Tensor) -> Tensor:
            return heads.transpose(1, 2).reshape(batch, rows, columns, width).permute(0, 3, 1, 2)

        return self.proj(as_map(mixed) + self.pe(as_map(value)))


class PsaBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attn = Attention(width)
        self.ffn = nn.Sequential(Conv(width, 2 * width), Conv(2 * width, width, linear=True))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(x)
        return x + self.ffn(x)


class C2Psa(nn.Module):
    """Attention blocks on half of the channels."""

    def __init__(self, width: int, repeats: int) -> None:
        super().__init__()
        self.cv1 = Conv(width, width)
        self.cv2 = Conv(width, width)
        self.m = nn.Sequential(*(PsaBlock(width // 2) for _ in range(repeats)))

    def forward(self, x: Tensor) -> Tensor:
        kept, attended = self.cv1(x).chunk(2, 1)
        return self.cv2(torch.cat([kept, self.m(attended)], 1))
