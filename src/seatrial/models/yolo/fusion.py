"""Folding batch norms into the convolutions before them, for prediction."""

import copy
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from seatrial.models.yolo.blocks import Conv, ForeignDepthwise

_ONEDNN_ACTIVATIONS = {nn.Identity: "none", nn.SiLU: "swish", nn.ReLU: "relu", nn.Hardswish: "hardswish"}
_FUSION_TOLERANCE = 0.01
"""Well above the rounding of a GPU's float32 convolutions."""


def _suits_onednn(x: Tensor) -> bool:
    """Its fused operation has no gradient and takes no part in autocast. In bfloat16 it would gain little."""
    is_x86 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    is_float32 = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return x.is_cpu and is_x86 and is_float32 and not torch.is_grad_enabled()


class FusedConv(nn.Module):
    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d, activation: nn.Module) -> None:
        super().__init__()
        self.conv = fuse_conv_bn_eval(conv, norm)
        self.activation = activation
        pads_with_zeros = conv.padding_mode == "zeros" and isinstance(conv.padding, tuple)
        self.onednn_activation = _ONEDNN_ACTIVATIONS.get(type(activation)) if pads_with_zeros else None
        self._packed: tuple[torch.Size, Tensor] | None = None

    def _pack_weight(self, shape: torch.Size, geometry: tuple[Any, ...]) -> Tensor:
        """In oneDNN's layout, which it would otherwise work out at every call. That depends on the input's shape."""
        packed = self._packed
        if packed is None or packed[0] != shape:
            packed = (shape, torch.ops.mkldnn._reorder_convolution_weight(self.conv.weight, *geometry, shape))
            self._packed = packed
        return packed[1]

    def forward(self, x: Tensor) -> Tensor:
        conv = self.conv
        if self.onednn_activation and _suits_onednn(x):
            # The activation is applied while the sums are in registers. torch's compiler emits this operation.
            geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
            return torch.ops.mkldnn._convolution_pointwise(
                x, self._pack_weight(x.shape, geometry), conv.bias, *geometry, self.onednn_activation, [], ""
            )
        return self.activation(conv(x))


def fuse_batch_norms(model: nn.Module) -> None:
    """In a YOLO's own blocks."""
    for name, module in list(model.named_modules()):
        # A change may have put another kind of convolution there, such as a deformable one.
        if type(module) is Conv and type(module.conv) is nn.Conv2d:
            activation = nn.Identity() if module.linear else nn.SiLU(inplace=True)
            model.set_submodule(name, FusedConv(module.conv, module.bn, activation))


def _trace_conv_norm_pairs(network: nn.Module, images: Tensor) -> list[tuple[str, str]]:
    """The names of each convolution, and of the batch norm that reads its output next."""
    calls: list[tuple[str, nn.Module, Tensor, Tensor]] = []

    def record(name: str, module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls.append((name, module, inputs[0], output))

    hooks = [
        module.register_forward_hook(partial(record, name))
        for name, module in network.named_modules()
        if type(module) in (nn.Conv2d, ForeignDepthwise) or isinstance(module, nn.BatchNorm2d)
    ]
    network(images)
    for hook in hooks:
        hook.remove()
    return [
        (conv_name, norm_name)
        for (conv_name, conv, _, output), (norm_name, norm, norm_input, _) in pairwise(calls)
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d) and norm_input is output
    ]


@torch.no_grad()
def fuse_foreign_batch_norms(network: nn.Module, images: Tensor) -> nn.Module:
    """A fused copy of another library's network, which gives a list of maps.

    Its code may read a convolution's output elsewhere too. If the copy's maps differ, the network is returned as it is.
    """
    fused = copy.deepcopy(network)
    for conv_name, norm_name in dict.fromkeys(_trace_conv_norm_pairs(network, images)):
        conv: Any = network.get_submodule(conv_name)
        norm: Any = network.get_submodule(norm_name)
        fused.set_submodule(conv_name, FusedConv(conv, norm, getattr(norm, "act", nn.Identity())))  # timm's hold one
        fused.set_submodule(norm_name, nn.Identity())
    maps = zip(fused(images), network(images), strict=True)
    agree = all((ours - theirs).norm() <= _FUSION_TOLERANCE * theirs.norm() for ours, theirs in maps)
    return fused if agree else network
