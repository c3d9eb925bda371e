"""A further level of the head at stride 4, and a network without its stride-32 stage."""

from seatrial.models.changes.change import NECK, P2, P5, Change
from seatrial.models.yolo.plan import UP, Plan, down
from seatrial.models.yolo.tables import c3k2_b


def _add_p2(plan: Plan, form: str) -> None:
    plan.needs(NECK)
    plan.replaces(P2)
    rise = {"p2_up": UP.of(16), "p2": c3k2_b(128).of("p2_up", 2)}
    plan.insert(16, **rise, p2_down=down(128).of("p2"), p3=c3k2_b(256).of("p2_down", 16))
    plan.levels.insert(0, "p2")


def _drop_p5(plan: Plan, form: str) -> None:
    plan.needs(NECK)
    plan.replaces(P5)
    plan.redirect(13, 6)
    plan.levels.pop()


_CAVEAT = "is fitted: it drops the whole stride-32 stage, which matches the sonar paper's cost"
CHANGES = {
    "p2": Change(_add_p2, "the sonar paper", early=True),
    "no-p5": Change(_drop_p5, "the sonar paper", caveat=_CAVEAT, early=True),
}
