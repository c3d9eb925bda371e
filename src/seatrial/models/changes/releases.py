"""Where releases of Ultralytics differ from each other, and so from the defaults here."""

from seatrial.models.changes.change import Change
from seatrial.models.yolo.plan import Plan


def _with_nms(plan: Plan, form: str) -> None:
    plan.head.nms = True


def _as_in_8_3(plan: Plan, form: str) -> None:
    plan.head.box_bias, plan.loss.widen_small, plan.loss.progressive = 1.0, False, False


CHANGES = {
    "nms": Change(_with_nms, "Ultralytics 8.4", families=("yolov10", "yolo26")),
    "r83": Change(_as_in_8_3, "Ultralytics 8.3", families=None),
}
