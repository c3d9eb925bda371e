"""What decides a training run's result, and what only decides its speed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from seatrial.settings import convert

Share = Annotated[float, Meta(ge=0, le=1)]
BelowOne = Annotated[float, Meta(ge=0, lt=1)]


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """The `[train]` keys. docs/training.md says what each one does."""

    epochs: Annotated[int, Meta(ge=1, le=1_000_000)] = 100
    size: Annotated[int, Meta(ge=64, le=8192, multiple_of=32)] = 640
    batch: Annotated[int, Meta(ge=1, le=4096)] = 16
    nominal_batch: Annotated[int, Meta(ge=1)] = 64
    optimizer: Literal["auto", "sgd", "adamw"] = "auto"
    learning_rate: Annotated[float, Meta(gt=0)] | None = None
    final_rate: Share = 0.01
    momentum: BelowOne = 0.937
    weight_decay: Share = 0.0005
    warmup_epochs: Annotated[float, Meta(ge=0)] = 3.0
    patience: Annotated[int, Meta(ge=0)] = 100
    select: str = "map"
    small_start: bool = True
    mosaic: Share = 1.0
    close_mosaic: Annotated[int, Meta(ge=0)] = 10
    scale: BelowOne = 0.5
    translate: Share = 0.1
    hue: Share = 0.015
    saturation: Share = 0.7
    brightness: Share = 0.4
    flip_lr: Share = 0.5
    flip_ud: Share = 0.0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @classmethod
    def of(cls, settings: Mapping[str, Any], where: str) -> "Recipe":
        return convert(settings, cls, where)


@dataclass(frozen=True)
class Machine:
    device: str | None = None
    compile: bool | None = None
    """None compiles when the work ahead is long enough to repay it."""
    memory: float | None = None
    """Gigabytes of decoded images to keep on the device. None is a third of its memory."""
