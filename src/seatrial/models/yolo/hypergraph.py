"""HyperACE and the FullPAD tunnel of YOLOv13 (Lei et al., 2025). Attribute names are checkpoint keys."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.yolo.blocks import Conv, ThreeConv, Unit, chained


class _Membership(nn.Module):
    def __init__(self, width: int, edges: int) -> None:
        super().__init__()
        self.prototype_base = nn.Parameter(nn.init.xavier_uniform_(torch.empty(edges, width)))
        self.context_net = nn.Linear(2 * width, edges * width)
        self.pre_head_proj = nn.Linear(width, width)

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, E, N): how much each pixel belongs to each hyperedge. Each hyperedge's shares sum to 1."""
        context = self.context_net(torch.cat([pixels.mean(1), pixels.amax(1)], 1))
        prototypes = self.prototype_base + context.view(-1, *self.prototype_base.shape)
        logits = prototypes @ self.pre_head_proj(pixels).transpose(1, 2) * (4 / pixels.shape[-1])
        return functional.dropout(logits, 0.1, self.training).softmax(-1)


class Hypergraph(nn.Module):
    """Gather the pixels into hyperedges, and spread those back."""

    def __init__(self, width: int, edges: int) -> None:
        super().__init__()
        self.edge_generator = _Membership(width, edges)
        self.edge_proj = nn.Sequential(nn.Linear(width, width), nn.GELU())
        self.node_proj = nn.Sequential(nn.Linear(width, width), nn.GELU())

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1).flatten(1, 2)
        shares = self.edge_generator(pixels)
        spread = self.node_proj(shares.transpose(1, 2) @ self.edge_proj(shares @ pixels))
        return x + spread.transpose(1, 2).reshape(x.shape)


def _branch(width: int, edges: int) -> ThreeConv:
    branch = ThreeConv(width, width, nn.Identity, repeats=0, ratio=1)
    branch.m = nn.Sequential(OrderedDict(hgnn=Hypergraph(width, edges)))
    return branch


class HyperAce(nn.Module):
    def __init__(self, fine: int, middle: int, coarse: int, outputs: int, unit: Unit, repeats: int, edges: int) -> None:
        super().__init__()
        hidden = outputs // 2
        self.cv1 = Conv(middle, 3 * hidden)
        self.cv2 = Conv((4 + repeats) * hidden, outputs)
        self.m = nn.ModuleList(unit(hidden) for _ in range(repeats))
        self.fuse = nn.Sequential(OrderedDict(conv_out=Conv(fine + middle + coarse, middle)))
        self.branch1, self.branch2 = _branch(hidden, edges), _branch(hidden, edges)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        levels = [functional.avg_pool2d(fine, 2), middle, functional.interpolate(coarse, scale_factor=2.0)]
        kept, related, local = self.cv1(self.fuse(torch.cat(levels, 1))).chunk(3, 1)
        pieces = [kept, self.branch1(related), *chained([local], self.m), self.branch2(related)]
        return self.cv2(torch.cat(pieces, 1))


class PoolDown(nn.Sequential):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.pool = nn.AvgPool2d(2)
        self.channel_adjust = nn.Identity() if inputs == outputs else Conv(inputs, outputs)


class Tunnel(nn.Module):
    """The first map, plus as much of the second as has been learned."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, main: Tensor, enhanced: Tensor) -> Tensor:
        return main + self.gate * enhanced
