"""Models by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from seatrial.extras import require
from seatrial.messages import InputError, suggest
from seatrial.models.changes.applying import changed_plan, changes_in
from seatrial.models.detector import Detector
from seatrial.models.own_code import offered
from seatrial.models.yolo import tables
from seatrial.models.yolo.network import Yolo

HUB = "hf:"
TORCHVISION = {"ssd300": "Ssd", "retinanet": "RetinaNet", "faster-rcnn": "FasterRcnn"}
NAMES = (*tables.NAMES, *TORCHVISION, "rt-detr")

_ADAMW = {"optimizer": "adamw", "learning_rate": 2e-4, "weight_decay": 1e-4, "nominal_batch": 16}
_RECIPES: dict[str, dict[str, Any]] = {
    "ssd300": _ADAMW | {"size": 300, "learning_rate": 1e-4},
    "retinanet": _ADAMW,
    "faster-rcnn": _ADAMW,
    "rt-detr": _ADAMW | {"mosaic": 0},
    HUB: _ADAMW | {"mosaic": 0, "learning_rate": 1e-4, "backbone_rate": 0.1},
}


def is_yolo(name: str) -> bool:
    return name.partition("+")[0] in tables.NAMES


@contextmanager
def downloading(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has its own kinds
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{what} could not be downloaded or read, so nothing was trained: {cause}") from None


def canonical(name: str, code: Path | None = None) -> str:
    """One spelling for each model. A name that cannot be built is an error."""
    own = offered(code, "MODELS")
    if name.startswith(HUB) or name == "rt-detr":
        require("transformers")
    if name.startswith(HUB) or name in own:
        return name
    name = "".join(name.lower().split())
    base = name.partition("+")[0]
    if base not in NAMES:
        hint = " For a model of your own, name its file with `code`." if not code and "yolo" not in base else ""
        raise InputError(f"Unknown model {base!r}.{suggest(base, [*NAMES, *own])}{hint}")
    if not is_yolo(name):
        if name != base:
            raise InputError(f"Changes are for YOLO models, not for {base}.")
        return name
    changed_plan(name, code)
    words = (key if form == change.forms[0] else f"{key}:{form}" for key, form, change in changes_in(name, code))
    return "+".join([base, *words])


def uses(name: str, code: Path | None) -> bool:
    """Whether this model needs the user's file."""
    changes = {word.partition(":")[0] for word in name.split("+")[1:]}
    return name in offered(code, "MODELS") or not changes.isdisjoint(offered(code, "CHANGES"))


def default_recipe(name: str, code: Path | None = None) -> dict[str, Any]:
    """The keys in which this model's recipe differs from the YOLOs'."""
    if name in (own := offered(code, "MODELS")):
        return dict(getattr(own[name], "recipe", {}))
    return _RECIPES.get(HUB if name.startswith(HUB) else name, {})


def caveats(name: str, code: Path | None = None) -> list[str]:
    if name == "rt-detr":
        return ["rt-detr is RT-DETR-R50, which has a ResNet backbone where RT-DETR-L has HGNetv2."]
    changes = changes_in(name, code) if is_yolo(name) else []
    return [f"+{key} {change.caveat}." for key, _, change in changes if change.caveat]


def config_for(name: str, size: int) -> dict[str, Any] | None:
    """What a transformers model needs beyond its name. For a hub name it is downloaded."""
    if name != "rt-detr" and not name.startswith(HUB):
        return None
    from seatrial.models.transformers_models import hub_config, rt_detr_config

    with downloading(name):
        return rt_detr_config(size) if name == "rt-detr" else hub_config(name.removeprefix(HUB))


def build(name: str, classes: int, config: dict[str, Any] | None = None, code: Path | None = None) -> Detector:
    """A freshly initialised detector, drawn from torch's current random state. Nothing is downloaded."""
    name = canonical(name, code)
    if name in (own := offered(code, "MODELS")):
        if not isinstance(model := own[name](classes), Detector):
            raise InputError(f"{code}: MODELS[{name!r}] must make a seatrial.extend.Detector.")
        return model
    if is_yolo(name):
        return Yolo(changed_plan(name, code), classes)
    if name in TORCHVISION:
        from seatrial.models import torchvision_models

        return getattr(torchvision_models, TORCHVISION[name])(classes)
    from seatrial.models.transformers_models import Transformer

    if config is None:
        raise InputError(f"The settings of {name} are missing from these weights.")
    return Transformer(config, classes)


def try_out(name: str, batch: int, size: int, code: Path | None) -> None:
    """Refuse a YOLO that cannot take a training batch, such as one with norms over pooled maps and one image."""
    if is_yolo(name) and ("+" in name or batch == 1):
        side = min(size, 64)
        try:
            with torch.random.fork_rng([]), torch.no_grad():
                build(name, 1, code=code)(torch.zeros(min(batch, 2), 3, side, side))
        except (RuntimeError, ValueError, KeyError) as error:
            raise InputError(f"{name} cannot train with batch = {batch}: {error}") from None
