"""What a change is, and the parts of a plan that several changes speak of."""

from collections.abc import Callable
from typing import NamedTuple

from torch import nn

from seatrial.models.yolo.blocks import Bottleneck
from seatrial.models.yolo.plan import Plan

NECK, P2, P5, DOWNSAMPLING = "the neck", "the finest level", "the stride-32 stage", "the downsampling layers"
STAGES = {"all": (2, 4, 6, 8), "first2": (2, 4), "last2": (6, 8)}
"""The backbone's layers that hold units, by placement."""


class Change(NamedTuple):
    apply: Callable[[Plan, str], None]
    """Edits the plan, given one of the `forms`."""
    source: str = ""
    forms: tuple[str, ...] = ("",)
    """What may follow a colon. The first is the default."""
    caveat: str = ""
    """How it departs from what was published. Reports repeat this."""
    early: bool = False
    """Whether it lays out something that other changes edit, and so comes before them."""
    families: tuple[str, ...] | None = ("yolo11", "yolo26")
    """Those that number their layers as it expects. None is every YOLO."""


def _units_of(placement: str) -> list[str]:
    return [f"the units of layer {number}" for number in STAGES[placement]]


def replace_units(plan: Plan, placement: str, unit: Callable[[int], nn.Module]) -> None:
    plan.replaces(*_units_of(placement))
    plan.swap(STAGES[placement], Bottleneck, lambda old: unit(old.width))


def edit_units(plan: Plan, placement: str, edit: Callable[[Bottleneck], object]) -> None:
    def edited(unit: Bottleneck) -> Bottleneck:
        edit(unit)
        return unit

    plan.needs(*_units_of(placement))
    plan.swap(STAGES[placement], Bottleneck, edited)
