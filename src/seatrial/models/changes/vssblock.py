"""VMamba's visual state-space block: a selective scan along rows and columns, both ways."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.changes.change import STAGES, Change, replace_units
from seatrial.models.changes.parts import (
    ChannelNorm,
    plain_depthwise,
)
from seatrial.models.yolo.blocks import Conv
from seatrial.models.yolo.plan import Plan

_STATES, _ORDERS, _DROP_PATH = 16, 4, 0.2
_SEGMENT_VALUES = {"cpu": 1 << 21, "cuda": 1 << 26}


def scan(keep: Tensor, push: Tensor) -> Tensor:
    """h[t] = keep[t] h[t-1] + push[t] along the first axis, from zero, in a logarithmic number of steps."""
    if len(push) == 1:
        return push
    if len(push) % 2:
        start = scan(keep[:-1], push[:-1])
        return torch.cat([start, torch.addcmul(push[-1:], keep[-1:], start[-1:])])
    (keep_even, keep_odd), (push_even, push_odd) = (part.unflatten(0, (-1, 2)).unbind(1) for part in (keep, push))
    odd = scan(keep_odd * keep_even, torch.addcmul(push_odd, keep_odd, push_even))
    even = torch.addcmul(push_even, keep_even, torch.cat([torch.zeros_like(odd[:1]), odd[:-1]]))
    return torch.stack([even, odd], 1).flatten(0, 1)


def _segment(
    state: Tensor, rate: Tensor, step: Tensor, x: Tensor, write: Tensor, read: Tensor
) -> tuple[Tensor, Tensor]:
    keep, push = (step[..., None] * rate).exp(), (step * x)[..., None] * write[..., None, :]
    states = scan(keep, torch.cat([torch.addcmul(push[:1], keep[:1], state), push[1:]]))
    return (states * read[..., None, :]).sum(-1), states[-1]


class _Segmented(torch.autograd.Function):
    """The states of a whole map would fill a GPU, so each segment's are worked out again in the backward pass."""

    @staticmethod
    def forward(ctx: Any, rate: Tensor, *series: Tensor) -> Tensor:
        output = torch.empty_like(series[1])
        ctx.length = 1 << (_SEGMENT_VALUES[rate.device.type] // (output[0].numel() * _STATES)).bit_length()
        segments = list(zip(*(part.split(ctx.length) for part in (output, *series)), strict=True))
        starts = output.new_zeros(len(segments) + 1, *output.shape[1:], _STATES)
        for number, (own, *parts) in enumerate(segments):
            own[:], starts[number + 1] = _segment(starts[number], rate, *parts)
        ctx.save_for_backward(starts, rate, *series)
        return output

    @staticmethod
    def backward(ctx: Any, *flows: Tensor) -> tuple[Tensor, ...]:
        starts, rate, *series = ctx.saved_tensors
        of_state, of_rate, of_series = (
            torch.zeros_like(starts[0]),
            torch.zeros_like(rate),
            list(map(torch.empty_like, series)),
        )
        for number in reversed(range(len(starts) - 1)):
            span = slice(number * ctx.length, (number + 1) * ctx.length)
            inputs = [part.detach().requires_grad_() for part in (starts[number], rate, *(own[span] for own in series))]
            with torch.enable_grad():
                of_state, more, *parts = torch.autograd.grad(_segment(*inputs), inputs, (flows[0][span], of_state))
            of_rate += more
            torch._foreach_copy_([own[span] for own in of_series], parts)
        return of_rate, *of_series


def selective_scan(rate: Tensor, step: Tensor, x: Tensor, write: Tensor, read: Tensor) -> Tensor:
    """`step` and `x` are (positions, ..., width), `write` and `read` (positions, ..., states)."""
    if torch.compiler.is_exporting():
        return _segment(x.new_zeros(()), rate, step, x, write, read)[0]
    return _Segmented.apply(rate, step, x, write, read)


class Scan2d(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inner, self.rank = 2 * width, math.ceil(width / 16)
        self.widen = nn.Conv2d(width, 2 * inner, 1, bias=False)
        self.local = plain_depthwise(inner, 3)
        self.select = nn.Parameter(torch.empty(_ORDERS, inner, self.rank + 2 * _STATES).uniform_(-1, 1) / inner**0.5)
        self.step_weight = nn.Parameter(torch.empty(_ORDERS, self.rank, inner).uniform_(-1, 1) / self.rank**0.5)
        first_steps = torch.empty(_ORDERS, inner).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step_bias = nn.Parameter(first_steps.expm1().log())
        self.log_rate = nn.Parameter(torch.arange(1.0, _STATES + 1).log().repeat(_ORDERS, inner, 1))
        self.skip = nn.Parameter(torch.ones(_ORDERS, inner))
        self.norm = ChannelNorm(inner)
        self.narrow = nn.Conv2d(inner, width, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        values, gate = self.widen(x).chunk(2, 1)
        grid = functional.silu(self.local(values)).float().permute(2, 3, 0, 1)
        forth = torch.stack([grid.flatten(0, 1), grid.transpose(0, 1).flatten(0, 1)], 2)
        runs = torch.cat([forth, forth.flip(0)], 2)  # (positions, B, orders, inner)
        chosen = torch.einsum("pboi,ois->pbos", runs, self.select).float()
        low_rank, write, read = chosen.split([self.rank, _STATES, _STATES], -1)
        step = functional.softplus(torch.einsum("pbor,ori->pboi", low_rank, self.step_weight) + self.step_bias)
        runs = selective_scan(-self.log_rate.exp(), step, runs, write, read) + self.skip * runs
        by_rows, by_columns = (runs[:, :, :2] + runs[:, :, 2:].flip(0)).unbind(2)
        grid = by_rows.reshape(grid.shape) + by_columns.unflatten(0, (x.shape[3], -1)).transpose(0, 1)
        return self.narrow(self.norm(grid.permute(2, 3, 0, 1)) * functional.silu(gate))


class VssUnit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cv1 = Conv(width, width, 3)
        self.scan = nn.Sequential(ChannelNorm(width), Scan2d(width))

    def forward(self, x: Tensor) -> Tensor:
        y = self.cv1(x)
        return x + y + self.scan(y) * functional.dropout(torch.ones_like(y[:, :1, :1, :1]), _DROP_PATH, self.training)


def _apply(plan: Plan, placement: str) -> None:
    replace_units(plan, placement, VssUnit)


CHANGES = {"vssblock": Change(_apply, "Liu et al., VMamba, 2024", tuple(STAGES))}
