"""The normalised Wasserstein distance, which still tells small boxes apart where they hardly overlap."""

from torch import Tensor

from seatrial.models.changes.change import Change
from seatrial.models.yolo.plan import Plan

_SHARE, _SCALE = 0.5, 12.8


def nwd(a_xyxy: Tensor, b_xyxy: Tensor) -> Tensor:
    # The squared shift of the centre, plus a quarter of that of the size, is half that of the two corners.
    return (-((a_xyxy - b_xyxy).square().sum(-1) / 2 + 1e-7).sqrt() / _SCALE).exp()


def _apply(plan: Plan, units: str) -> None:
    other = plan.loss.box_term

    def mixed(predicted: Tensor, truth: Tensor, strides: Tensor) -> Tensor:
        unit = strides if units == "pixels" else 1
        return (1 - _SHARE) * other(predicted, truth, strides) + _SHARE * (1 - nwd(predicted * unit, truth * unit))

    plan.loss.box_term = mixed


CHANGES = {"nwd": Change(_apply, "Wang et al., 2021", ("grid", "pixels"), families=None)}
