"""Nesterov SGD, MuSGD and AdamW with clipping and a weight average, over one flat tensor.

torch.optim takes momentum as a Python number, which a CUDA graph would freeze in the middle of the warm-up.
Here all that varies lives in one tensor, and an update is a dozen operations however many layers there are.
"""

import copy
import math

import torch
from torch import Tensor, nn

from seatrial.models.detector import Detector
from seatrial.models.yolo.network import Yolo
from seatrial.training.muon import orthogonalise
from seatrial.training.schedule import Rates

_MAX_NORM = 10.0
_BETA2 = 0.999
_ALIGNMENT = 64


def _groups(model: nn.Module) -> list[list[nn.Parameter]]:
    """Parameters that decay, then the scales of norms, then biases."""
    groups: list[list[nn.Parameter]] = [[], [], []]
    for name, parameter in model.named_parameters():
        owner, _, leaf = name.rpartition(".")
        if parameter.requires_grad:
            is_norm = "Norm" in type(model.get_submodule(owner)).__name__
            groups[2 if "bias" in leaf else 1 if is_norm else 0].append(parameter)
    return groups


def _room(parameters: list[nn.Parameter]) -> int:
    return sum(-(-parameter.numel() // _ALIGNMENT) * _ALIGNMENT for parameter in parameters)


def _views(flat: Tensor, parameters: list[nn.Parameter]) -> list[Tensor]:
    views, start = [], 0
    for parameter in parameters:
        views.append(flat.as_strided(parameter.shape, parameter.stride(), start))
        start += _room([parameter])
    return views


def _flatten(parameters: list[nn.Parameter]) -> Tensor:
    """Move the parameters into one tensor, of which they become views."""
    flat = parameters[0].new_zeros(_room(parameters))
    for parameter, view in zip(parameters, _views(flat, parameters), strict=True):
        parameter.data = view.copy_(parameter.detach())
    return flat


def _statistics(model: nn.Module) -> list[Tensor]:
    return [buffer for name, buffer in model.named_buffers() if "running_" in name]


def _rate_factors(model: Detector, kind: str, backbone_rate: float) -> dict[nn.Parameter, float]:
    modules = [(module, backbone_rate) for module in model.backbone()] if backbone_rate != 1 else []
    if kind == "musgd" and isinstance(model, Yolo):
        modules += [(classes, 3) for _, classes in model.head.pairs]
    return {parameter: factor for module, factor in modules for parameter in module.parameters()}


class Optimiser:
    def __init__(self, model: Detector, kind: str, weight_decay: float, backbone_rate: float = 1) -> None:
        self.kind, self.weight_decay = kind, weight_decay
        self.average = copy.deepcopy(model).eval()
        """The model to validate and save."""
        decaying, scales, biases = _groups(model)
        self.parameters = decaying + scales + biases
        self.decaying, self.first_bias = _room(decaying), _room(decaying + scales)
        self.weights = _flatten(self.parameters)
        self.mean_weights = _flatten([parameter for group in _groups(self.average) for parameter in group])
        self.statistics, self.mean_statistics = _statistics(model), _statistics(self.average)
        self.gradient, self.velocity, self.square = (torch.zeros_like(self.weights) for _ in range(3))
        self.gradients = _views(self.gradient, self.parameters)
        self.factors = None
        if factors := _rate_factors(model, kind, backbone_rate):
            self.factors = torch.ones_like(self.weights)
            for parameter, view in zip(self.parameters, _views(self.factors, self.parameters), strict=True):
                view.fill_(factors.get(parameter, 1))
        self.orthogonal = torch.zeros_like(self.weights[: self.decaying if kind == "musgd" else 0])
        self.orthogonals = _views(self.orthogonal, decaying) if kind == "musgd" else []
        self.knobs = self.weights.new_zeros(5)

    def state(self) -> dict[str, Tensor]:
        return {"gradient": self.gradient, "velocity": self.velocity, "square": self.square}

    def accumulate(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.parameters, allow_unused=True, materialize_grads=True)
        torch._foreach_add_(self.gradients, gradients)

    @staticmethod
    def knobs_for(rates: Rates, number: int) -> Tensor:
        """What `knobs` must hold for the update with this number, from 1."""
        fresh_share = 1 - 0.9999 * (1 - math.exp(-number / 2000))
        return torch.tensor([rates.weights, rates.biases, rates.momentum, number, fresh_share])

    @torch.no_grad()
    def update(self) -> None:
        rate, bias_rate, momentum, number, fresh_share = self.knobs
        gradient, decaying = self.gradient, slice(self.decaying)
        gradient *= (_MAX_NORM / (gradient.dot(gradient).sqrt() + 1e-6)).clamp(max=1)
        if self.kind == "adamw":
            self.velocity.lerp_(gradient, 1 - momentum)
            self.square.mul_(_BETA2).addcmul_(gradient, gradient, value=1 - _BETA2)
            spread = torch.div(self.square, -torch.expm1(number * math.log(_BETA2)), out=gradient).sqrt_().add_(1e-8)
            step = torch.div(self.velocity, spread.mul_(1 - momentum**number), out=gradient)
            step[decaying].add_(self.weights[decaying], alpha=self.weight_decay)
        else:
            if self.orthogonals:  # `square` has no other use here, and holds this update's own momentum
                own = self.square[decaying].lerp_(gradient[decaying], 1 - momentum)
                torch.lerp(own, gradient[decaying], 1 - momentum, out=self.orthogonal)
                orthogonalise(self.orthogonals)
            gradient[decaying].add_(self.weights[decaying], alpha=self.weight_decay)
            self.velocity.mul_(momentum).add_(gradient)
            step = gradient.addcmul_(self.velocity, momentum)
            step[: len(self.orthogonal)] += self.orthogonal
        if self.factors is not None:
            step *= self.factors
        self.weights[: self.first_bias].addcmul_(step[: self.first_bias], -rate)
        self.weights[self.first_bias :].addcmul_(step[self.first_bias :], -bias_rate)
        gradient.zero_()

        self.mean_weights.lerp_(self.weights, fresh_share)
        if self.statistics:
            moves = torch._foreach_mul(torch._foreach_sub(self.statistics, self.mean_statistics), fresh_share)
            torch._foreach_add_(self.mean_statistics, moves)
