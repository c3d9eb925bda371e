from seatrial.extras import has, require
from seatrial.records import Record


class ChangeInfo(Record):
    forms: list[str]
    source: str
    caveat: str


class Catalogue(Record):
    classes: int
    models: dict[str, int | None]
    """Parameters. None where the model's extra is not installed."""
    changes: dict[str, ChangeInfo]


def list_models(classes: int = 80) -> Catalogue:
    """The models that can be trained, with their sizes, and the changes that a YOLO can take."""
    require("train")
    from seatrial.inference.profiling import parameters_by_name
    from seatrial.models.catalog import NAMES
    from seatrial.models.changes.applying import built_in

    sizes = {
        name: parameters_by_name(name, classes) if name != "rt-detr" or has("transformers") else None for name in NAMES
    }
    changes = {
        name: ChangeInfo(list(filter(None, own.forms)), own.source, own.caveat) for name, own in built_in().items()
    }
    return Catalogue(classes, sizes, dict(sorted(changes.items())))
