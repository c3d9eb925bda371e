"""VMamba's visual state-space block: a selective scan along rows and columns, both ways."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.changes.change import STAGES, Change, replace_units
from seatrial.models.changes.parts import ChannelNorm, plain_depthwise
from seatrial.models.yolo.blocks import Conv
from seatrial.models.yolo.plan import Plan

_STATES, _ORDERS, _DROP_PATH = 16, 4, 0.2
_SEGMENT_VALUES = {"cpu": 1 << 19, "cuda": 1 << 26}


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


def _outer(by_state: Tensor, by_channel: Tensor) -> Tensor:
    return by_state[..., None] * by_channel[..., None, :]


def _over_states(by_state: Tensor, states: Tensor) -> Tensor:
    return (by_state[..., None, :] @ states)[..., 0, :]


def _over_channels(states: Tensor, by_channel: Tensor) -> Tensor:
    return (by_channel[..., None, :] @ states.mT)[..., 0, :]


def _states(start: Tensor, rate: Tensor, step: Tensor, x: Tensor, write: Tensor) -> tuple[Tensor, Tensor]:
    """How much of each state is kept, and the states, both (positions, ..., states, width)."""
    keep, push = (step[..., None, :] * rate).exp_(), _outer(write, step * x)
    push[0].addcmul_(keep[0], start)
    return keep, scan(keep, push)


class _Segmented(torch.autograd.Function):
    """The states of a whole map would fill a GPU, so each segment's are worked out again in the backward pass."""

    @staticmethod
    def forward(ctx: Any, rate: Tensor, *series: Tensor) -> Tensor:
        output = torch.empty_like(series[1])
        ctx.length = 1 << (_SEGMENT_VALUES[rate.device.type] // (output[0].numel() * _STATES)).bit_length()
        segments = list(zip(*(part.split(ctx.length) for part in (output, *series)), strict=True))
        starts = output.new_zeros(len(segments) + 1, *output.shape[1:-1], *rate.shape[-2:])
        for number, (own, step, x, write, read) in enumerate(segments):
            _, states = _states(starts[number], rate, step, x, write)
            own[:], starts[number + 1] = _over_states(read, states), states[-1]
        ctx.save_for_backward(starts, rate, *series)
        return output

    @staticmethod
    def backward(ctx: Any, *flows: Tensor) -> tuple[Tensor, ...]:
        starts, rate, *series = ctx.saved_tensors
        later, of_rate = torch.zeros_like(starts[0]), torch.zeros_like(starts[0])
        of_series = [part.new_empty(part.shape) for part in series]
        parts = (part.split(ctx.length) for part in (flows[0], *series, *of_series))
        for start, flow, step, x, write, read, *results in reversed(list(zip(starts[:-1], *parts, strict=True))):
            keep, states = _states(start, rate, step, x, write)
            # A state's gradient is the same scan from the other end, with what the next position keeps.
            pull = _outer(read.flip(0), flow.flip(0))
            pull[0] += later
            of_states = scan(keep[-torch.arange(len(keep), device=keep.device)], pull).flip(0)
            of_drive, of_write = _over_states(write, of_states), _over_channels(of_states, step * x)
            of_exponent = keep.mul_(of_states)
            later = of_exponent[0].clone()
            of_exponent[0] *= start
            of_exponent[1:] *= states[:-1]
            of_step = torch.mul(of_exponent, rate, out=pull).sum(-2).addcmul_(of_drive, x)
            of_rate += of_exponent.mul_(step[..., None, :]).sum(0)
            torch._foreach_copy_(results, [of_step, of_drive * step, of_write, _over_channels(states, flow)])
        return of_rate.sum_to_size(rate.shape), *of_series


def selective_scan(rate: Tensor, step: Tensor, x: Tensor, write: Tensor, read: Tensor) -> Tensor:
    """`rate` is (..., width, states), `step` and `x` (positions, ..., width), the others (positions, ..., states)."""
    rate, step, x, write, read = (part.contiguous() for part in (rate.mT, step, x, write, read))
    with torch.autocast(x.device.type, enabled=False):
        if torch.compiler.is_exporting():
            return _over_states(read, _states(x.new_zeros(()), rate, step, x, write)[1])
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
