"""Complete IoU (Zheng et al., AAAI 2020)."""

import math

import torch
from torch import Tensor

_EPS = 1e-7


def ciou_parts(a_xyxy: Tensor, b_xyxy: Tensor) -> tuple[Tensor, Tensor]:
    """IoU less a penalty for unlike shapes, and the penalty for distant centres. Boxes (..., 4) broadcast."""
    ax1, ay1, ax2, ay2 = a_xyxy.movedim(-1, 0).contiguous()
    bx1, by1, bx2, by2 = b_xyxy.movedim(-1, 0).contiguous()
    aw, ah, bw, bh = ax2 - ax1, ay2 - ay1 + _EPS, bx2 - bx1, by2 - by1 + _EPS
    across = torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1)
    down = torch.minimum(ay2, by2) - torch.maximum(ay1, by1)
    shared = across.clamp(min=0) * down.clamp(min=0)
    iou = shared / (aw * ah + _EPS + bw * bh - shared)
    # A side of the enclosing box is the two sides less their (possibly negative) overlap.
    diagonal = (aw + bw - across).square() + (ah + bh - down).square() + _EPS
    distance = ((ax1 + ax2) / 2 - (bx1 + bx2) / 2).square() + ((ay1 + ay2) / 2 - (by1 + by2) / 2).square()
    shape = (torch.atan(aw / ah) * (2 / math.pi) - torch.atan(bw / bh) * (2 / math.pi)).square()
    trade_off = (shape / (1 + _EPS - iou + shape)).detach()
    return iou - trade_off * shape, distance / diagonal


def ciou(a_xyxy: Tensor, b_xyxy: Tensor) -> Tensor:
    overlap, distance = ciou_parts(a_xyxy, b_xyxy)
    return overlap - distance
