"""Task-aligned assignment (Feng et al., TOOD, ICCV 2021), with shapes that do not depend on the data."""

from typing import NamedTuple

import torch
from torch import Tensor

from seatrial.models.detector import Targets
from seatrial.models.yolo.ciou import ciou

_PAIRS_AT_ONCE = {"cpu": 1 << 18, "cuda": 1 << 26}
"""Of true boxes and anchors: what fits a CPU's cache, and a gigabyte or two of a GPU."""


class Positives(NamedTuple):
    """P slots an image: enough for every anchor that can be positive. Spare slots have quality 0."""

    anchor: Tensor  # (B, P) distinct anchors
    owner: Tensor  # (B, P) the true box that each answers for
    quality: Tensor  # (B, P) its soft class target, and the weight of its box loss


def take_rows(values: Tensor, index: Tensor) -> Tensor:
    """Rows (B, P) of values (B, N, C)."""
    return values.gather(1, index[..., None].expand(-1, -1, values.shape[-1]))


def assign(
    boxes_xyxy: Tensor, scores: Tensor, centres: Tensor, targets: Targets, min_side: float, picks: int, single: bool
) -> Positives:
    """Give anchors to true boxes, from predicted boxes (B, A, 4) and probabilities (B, A, K).

    A side under `min_side` is widened to it when looking for anchors, so that no box falls between them.
    Each box picks so many anchors. With `single` it keeps, of those that it wins, only the best aligned.
    """
    pairs = targets.real.shape[1] * len(centres)
    if len(scores) > (images := max(_PAIRS_AT_ONCE[scores.device.type] // pairs, 1)):
        parts = zip(*(tensor.split(images) for tensor in (boxes_xyxy, scores, *targets)), strict=True)
        found = [assign(boxes, own, centres, Targets(*rest), min_side, picks, single) for boxes, own, *rest in parts]
        return Positives(*map(torch.cat, zip(*found, strict=True)))

    truth = targets.boxes_xyxy
    middle = (truth[..., :2] + truth[..., 2:]) / 2
    reach = (truth[..., 2:] - truth[..., :2]).clamp(min=min_side) / 2
    inside = (
        ((centres[:, 0] - middle[..., :1]).abs() < reach[..., :1])
        & ((centres[:, 1] - middle[..., 1:]).abs() < reach[..., 1:])
        & targets.real[..., None]
    )  # (B, M, A), as are the next two
    overlap = ciou(truth[:, :, None], boxes_xyxy[:, None]).clamp(min=0) * inside
    alignment = take_rows(scores.sqrt().mT, targets.labels) * (overlap**3).square()

    picked = alignment.topk(min(picks, alignment.shape[-1]), sorted=False).indices
    valid = inside.gather(2, picked).flatten(1).long()
    picker = torch.arange(truth.shape[1], device=truth.device)[:, None].expand_as(picked).flatten(1)
    blank = torch.zeros_like(scores[..., 0], dtype=torch.long)
    votes = blank.scatter_add(1, picked.flatten(1), valid)
    only_picker = blank.scatter_add(1, picked.flatten(1), picker * valid)

    votes, anchor = votes.topk(min(valid.shape[1], votes.shape[1]), sorted=False)
    at_slots = anchor[:, None].expand(-1, truth.shape[1], -1)
    overlap, alignment = overlap.gather(2, at_slots), alignment.gather(2, at_slots)  # (B, M, P)
    owner = torch.where(votes > 1, overlap.max(1).indices, only_picker.gather(1, anchor))

    def of_owner(values: Tensor) -> Tensor:
        return values.gather(1, owner[:, None])[:, 0] * (votes > 0)

    def owners_best(values: Tensor) -> Tensor:
        return torch.zeros_like(truth[..., 0]).scatter_reduce(1, owner, values, "amax").gather(1, owner)

    overlap, alignment = of_owner(overlap), of_owner(alignment)
    if single:
        slots = torch.arange(1, anchor.shape[1] + 1, device=anchor.device, dtype=alignment.dtype)
        leading = slots * (alignment == owners_best(alignment))
        kept = leading == owners_best(leading)
        overlap, alignment = overlap * kept, alignment * kept
    return Positives(anchor, owner, alignment * owners_best(overlap) / (owners_best(alignment) + 1e-9))
