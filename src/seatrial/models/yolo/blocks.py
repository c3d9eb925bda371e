"""Blocks that the YOLO families share.

Attribute names (`cv1`, `m`, ...) are the keys of published checkpoints, so they cannot change.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.yolo.fused_norm import norm_silu

Unit = Callable[[int], nn.Module]
"""Makes a module that keeps the given width."""


def batch_norm(width: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(width, eps=0.001, momentum=0.03)


class Conv(nn.Module):
    """Convolution, batch norm and, unless `linear`, SiLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, linear: bool = False
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False)
        self.bn = batch_norm(outputs)
        self.linear = linear

    def forward(self, x: Tensor) -> Tensor:
        return self.bn(self.conv(x)) if self.linear else norm_silu(self.conv(x), self.bn)


def depthwise(width: int, kernel: int = 3, linear: bool = False) -> Conv:
    return Conv(width, width, kernel, groups=width, linear=linear)


class Separable(nn.Module):
    """A depthwise and a pointwise convolution under one norm (DSConv)."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.dw = nn.Conv2d(inputs, inputs, kernel, stride, kernel // 2, groups=inputs, bias=False)
        self.pw = nn.Conv2d(inputs, outputs, 1, bias=False)
        self.bn = batch_norm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return norm_silu(self.pw(self.dw(x)), self.bn)


class ScDown(nn.Sequential):
    """Change the width, then halve the map channel by channel."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.cv1 = Conv(inputs, outputs)
        self.cv2 = Conv(outputs, outputs, 3, 2, groups=outputs, linear=True)


class Bottleneck(nn.Module):
    """Two convolutions, usually with a residual sum. Changes may add `gates`, which act before the sum."""

    def __init__(
        self,
        width: int,
        squeeze: int = 1,
        residual: bool = True,
        kernels: tuple[int, int] = (3, 3),
        conv: Callable[[int, int, int], nn.Module] = Conv,
    ) -> None:
        super().__init__()
        self.width, self.residual = width, residual
        self.cv1 = conv(width, width // squeeze, kernels[0])
        self.cv2 = conv(width // squeeze, width, kernels[1])
        self.gates = nn.Sequential()

    def forward(self, x: Tensor) -> Tensor:
        y = self.gates(self.cv2(self.cv1(x)))
        return x + y if self.residual else y


class _TwoKernels(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = depthwise(width, 7, linear=True)
        self.conv1 = depthwise(width, 3, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(self.conv(x) + self.conv1(x))


class Inverted(nn.Module):
    """YOLOv10's compact inverted block (CIB)."""

    def __init__(self, width: int, large_kernel: bool) -> None:
        super().__init__()
        middle = _TwoKernels(2 * width) if large_kernel else depthwise(2 * width)
        self.cv1 = nn.Sequential(
            depthwise(width), Conv(width, 2 * width), middle, Conv(2 * width, width), depthwise(width)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.cv1(x)


class ThreeConv(nn.Module):
    """Units in series beside a bypass (C3, C3k)."""

    def __init__(self, inputs: int, outputs: int, unit: Unit, repeats: int, ratio: float = 0.5) -> None:
        super().__init__()
        hidden = int(outputs * ratio)
        self.cv1 = Conv(inputs, hidden)
        self.cv2 = Conv(inputs, hidden)
        self.cv3 = Conv(2 * hidden, outputs)
        self.m: nn.Module = nn.Sequential(*(unit(hidden) for _ in range(repeats)))

    def forward(self, x: Tensor) -> Tensor:
        return self.cv3(torch.cat([self.m(self.cv1(x)), self.cv2(x)], 1))


def chained(pieces: list[Tensor], units: nn.ModuleList) -> list[Tensor]:
    """Each unit takes the latest piece and adds one."""
    for unit in units:
        pieces.append(unit(pieces[-1]))
    return pieces


class Split(nn.Module):
    """Halve the channels, chain units from the second half, and join every piece (C2f, C3k2)."""

    def __init__(self, inputs: int, outputs: int, unit: Unit, repeats: int, ratio: float = 0.5) -> None:
        super().__init__()
        hidden = int(outputs * ratio)
        self.cv1 = Conv(inputs, 2 * hidden)
        self.cv2 = Conv((2 + repeats) * hidden, outputs)
        self.m = nn.ModuleList(unit(hidden) for _ in range(repeats))

    def forward(self, x: Tensor) -> Tensor:
        return self.cv2(torch.cat(chained(list(self.cv1(x).chunk(2, 1)), self.m), 1))


class Sppf(nn.Module):
    """Three 5x5 max pools in series, all kept. YOLO26's form is `residual`, and its first convolution linear."""

    def __init__(self, inputs: int, outputs: int, residual: bool = False) -> None:
        super().__init__()
        self.cv1 = Conv(inputs, inputs // 2, linear=residual)
        self.cv2 = Conv(2 * inputs, outputs)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        pieces = [self.cv1(x)]
        for _ in range(3):
            pieces.append(functional.max_pool2d(pieces[-1], 5, 1, 2))
        y = self.cv2(torch.cat(pieces, 1))
        return x + y if self.residual else y
