"""The scale-based dynamic loss: for small boxes, the centre's distance counts more and the overlap less."""

from functools import partial

from torch import Tensor

from seatrial.models.changes.change import Change
from seatrial.models.yolo.ciou import ciou_parts
from seatrial.models.yolo.plan import Plan

_SWING, _SMALL_AREA = 0.5, 81


def sd_loss(predicted: Tensor, truth: Tensor, strides: Tensor, pixels: bool) -> Tensor:
    area = ((truth[..., 2:] - truth[..., :2]) * (strides if pixels else 1)).prod(-1)
    lean = _SWING * (1 - (area / _SMALL_AREA).clamp(max=1))
    overlap, distance = ciou_parts(predicted, truth)
    return (1 - lean) * (1 - overlap) + (1 + lean) * distance


def _apply(plan: Plan, units: str) -> None:
    plan.loss.box_term = partial(sd_loss, pixels=units == "pixels")


CHANGES = {"sd-loss": Change(_apply, "Yang et al., AAAI 2025", ("grid", "pixels"), early=True, families=None)}
