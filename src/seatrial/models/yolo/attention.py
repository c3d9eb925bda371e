"""The attention blocks of YOLOv10, 11, 26 and v13. Attribute names are checkpoint keys."""

import torch
from torch import Tensor, nn

from seatrial.models.yolo.blocks import Conv, chained, depthwise


def _by_head(x: Tensor, heads: int, areas: int = 1) -> Tensor:
    """A map as (B x areas, heads, pixels of an area, channels of a head). Pixels run row by row."""
    return x.permute(0, 2, 3, 1).reshape(x.shape[0] * areas, -1, heads, x.shape[1] // heads).transpose(1, 2)


def _as_map(heads: Tensor, like: Tensor) -> Tensor:
    batch, width, rows, columns = like.shape
    return heads.transpose(1, 2).reshape(batch, rows, columns, width).permute(0, 3, 1, 2)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return (query * query.shape[-1] ** -0.5 @ key.transpose(-1, -2)).softmax(-1) @ value


def _feed_forward(width: int, ratio: float) -> nn.Sequential:
    return nn.Sequential(Conv(width, int(ratio * width)), Conv(int(ratio * width), width, linear=True))


class Attention(nn.Module):
    """Self-attention over all pixels, with a depthwise convolution of the values for position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = max(width // 64, 1)
        self.key_width = width // self.heads // 2
        self.qkv = Conv(width, 2 * width, linear=True)
        self.proj = Conv(width, width, linear=True)
        self.pe = depthwise(width, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        widths = [self.key_width, self.key_width, 2 * self.key_width]
        query, key, value = _by_head(self.qkv(x), self.heads).split(widths, -1)
        return self.proj(_as_map(_attend(query, key, value), x) + self.pe(_as_map(value, x)))


class PsaBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.attn = Attention(width)
        self.ffn = _feed_forward(width, 2)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(x)
        return x + self.ffn(x)


class C2Psa(nn.Module):
    """Attention blocks on half of the channels."""

    def __init__(self, inputs: int, outputs: int, repeats: int) -> None:
        super().__init__()
        self.cv1 = Conv(inputs, outputs)
        self.cv2 = Conv(outputs, outputs)
        self.m = nn.Sequential(*(PsaBlock(outputs // 2) for _ in range(repeats)))

    def forward(self, x: Tensor) -> Tensor:
        kept, attended = self.cv1(x).chunk(2, 1)
        return self.cv2(torch.cat([kept, self.m(attended)], 1))


class Psa(PsaBlock):
    """YOLOv10's C2PSA of one block, whose tensors lie a level higher."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(outputs // 2)
        self.cv1 = Conv(inputs, outputs)
        self.cv2 = Conv(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        kept, attended = self.cv1(x).chunk(2, 1)
        return self.cv2(torch.cat([kept, super().forward(attended)], 1))


class AreaAttention(nn.Module):
    """Attention within each of `areas` equal runs of the pixels (Tian et al., YOLOv12, 2025)."""

    def __init__(self, width: int, areas: int) -> None:
        super().__init__()
        self.heads, self.areas = width // 32, areas
        self.qk = Conv(width, 2 * width, linear=True)
        self.v = Conv(width, width, linear=True)
        self.proj = Conv(width, width, linear=True)
        self.pe = depthwise(width, 5, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        value = self.v(x)
        mixed = _attend(*(_by_head(part, self.heads, self.areas) for part in (*self.qk(x).chunk(2, 1), value)))
        return self.proj(_as_map(mixed, x) + self.pe(value))


class _AreaBlock(nn.Module):
    def __init__(self, width: int, areas: int, ratio: float) -> None:
        super().__init__()
        self.attn = AreaAttention(width, areas)
        self.mlp = _feed_forward(width, ratio)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.normal_(module.weight, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(x)
        return x + self.mlp(x)


class A2C2f(nn.Module):
    """Chained pairs of area blocks. The `large` scales have narrower blocks and a scaled residual sum."""

    def __init__(self, inputs: int, outputs: int, repeats: int, areas: int, large: bool) -> None:
        super().__init__()
        hidden = outputs // 2
        self.gamma = nn.Parameter(torch.full((outputs,), 0.01)) if large else None
        self.cv1 = Conv(inputs, hidden)
        self.cv2 = Conv((1 + repeats) * hidden, outputs)
        self.m = nn.ModuleList(
            nn.Sequential(*(_AreaBlock(hidden, areas, 1.5 if large else 2) for _ in range(2))) for _ in range(repeats)
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.cv2(torch.cat(chained([self.cv1(x)], self.m), 1))
        return y if self.gamma is None else x + self.gamma.to(y.dtype)[:, None, None] * y
