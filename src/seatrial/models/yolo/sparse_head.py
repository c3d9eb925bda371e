"""Working out boxes only at the anchors whose scores pass, which in prediction are very few.

The box branches are a quarter of YOLO11n's arithmetic. The result is that of the whole maps, to within rounding.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.detector import Candidates
from seatrial.models.yolo.fusion import FusedConv
from seatrial.models.yolo.head import Head, decode_boxes, make_anchors, run_branches

_MAX_SHARE = 0.1
"""Of a map's anchors. Each needs nine places of the first stage, so beyond this the whole map is cheaper."""


def _is_plain(stage: nn.Module) -> bool:
    if not isinstance(stage, FusedConv):
        return False
    conv = stage.conv
    return (conv.kernel_size, conv.stride, conv.dilation, conv.groups) == ((3, 3), (1, 1), (1, 1), 1)


def _convolve_patches(conv: nn.Conv2d, patches: Tensor) -> Tensor:
    """(N, S, S, C) without padding. A matrix product, since oneDNN would compile a convolution anew for every N."""
    side = conv.kernel_size[0]
    windows = patches.unfold(1, side, 1).unfold(2, side, 1).movedim(3, -1)
    return functional.linear(windows.flatten(3), conv.weight.movedim(1, -1).flatten(1), conv.bias)


def _run_at(branch: Any, level: Tensor, wanted: Tensor) -> Tensor:
    """(N, outputs) at the places where `wanted` (B, H, W) is true. `branch` is a sequence of stages."""
    image, row, column = wanted.nonzero().T[..., None, None]
    *stages, last = branch
    if len(image) > _MAX_SHARE * wanted.numel() or not all(map(_is_plain, stages)):
        return branch(level).movedim(1, -1)[wanted]

    height, width = level.shape[2:]
    steps = torch.arange(-len(stages), len(stages) + 1, device=level.device)
    rows = row + steps[:, None]
    columns = column + steps
    is_on_map = ((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width))[..., None]
    patches = level.movedim(1, -1)[image, rows.clamp(0, height - 1), columns.clamp(0, width - 1)]
    for stage in stages:
        # Every stage pads its own input with zeros.
        patches = stage.activation(_convolve_patches(stage.conv, patches * is_on_map))
        is_on_map = is_on_map[:, 1:-1, 1:-1]
    return _convolve_patches(last, patches)[:, 0, 0]


def propose_sparsely(head: Head, levels: list[Tensor], pair: int, min_score: float) -> Candidates:
    """The box of an anchor whose scores are all `min_score` or less is left at zero."""
    levels = head.mixer(levels)
    branches = head.pairs[pair]
    scores = run_branches(branches.classes, levels).float().sigmoid()
    centres, strides = make_anchors(levels, head.strides)
    boxes_xyxy = scores.new_zeros(*scores.shape[:2], 4 if branches.angles is None else 5)

    anchor_counts = [level.shape[2] * level.shape[3] for level in levels]
    wanted_by_level = (scores.amax(-1) > min_score).split(anchor_counts, 1)
    for number, (level, wanted) in enumerate(zip(levels, wanted_by_level, strict=True)):
        image, anchor = wanted.nonzero().T
        if not len(image):
            continue
        anchor = anchor + sum(anchor_counts[:number])
        wanted = wanted.unflatten(1, level.shape[2:])
        sides = _run_at(branches.boxes[number], level, wanted)
        angles = None
        if branches.angles is not None:
            angles = head.decode_angles(_run_at(branches.angles[number], level, wanted))
        boxes_xyxy[image, anchor] = decode_boxes(sides, centres[anchor], strides[anchor], angles)
    return Candidates(boxes_xyxy, scores)
