"""Model names. Checking a name needs no torch; building the model does."""

from typing import TYPE_CHECKING

from seatrial.messages import InputError, suggest
from seatrial.models.yolo.tables import FAMILIES

if TYPE_CHECKING:
    from seatrial.models.detector import Detector

NAMES = tuple(family + scale for family, table in FAMILIES.items() for scale in table.scales)


def check_name(name: str) -> None:
    if name not in NAMES:
        raise InputError(f"Unknown model {name!r}.{suggest(name, NAMES)}")


def build(name: str, classes: int, small_start: bool = False) -> "Detector":
    """A freshly initialised detector, drawn from torch's current random state."""
    from seatrial.models.yolo.network import Yolo

    check_name(name)
    return Yolo(FAMILIES[name[:-1]], name[-1], classes, small_start)
