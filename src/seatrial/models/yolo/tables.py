"""Each YOLO family as a table of layers with nominal widths and repeats."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

Kind = Literal["down", "c2f", "c2f-no-add", "c3k2-b", "c3k2-k", "sppf", "c2psa", "up", "cat"]


class Layer(NamedTuple):
    """A layer reads the one before it; "cat" appends the output of layer `skip` to that."""

    kind: Kind
    width: int = 0
    repeats: int = 1
    ratio: float = 0.5
    skip: int | None = None


class Scale(NamedTuple):
    depth: float
    width: float
    cap: int

    def channels(self, nominal: int) -> int:
        return math.ceil(min(nominal, self.cap) * self.width / 8) * 8

    def repeats(self, nominal: int) -> int:
        return max(round(nominal * self.depth), 1)


class Family(NamedTuple):
    layers: Callable[[str], list[Layer]]
    """The table for a scale's letter."""
    scales: dict[str, Scale]
    head_sources: tuple[int, ...]
    light_head: bool


def _v8(scale: str) -> list[Layer]:
    return [
        Layer("down", 64),
        Layer("down", 128),
        Layer("c2f", 128, 3),
        Layer("down", 256),
        Layer("c2f", 256, 6),
        Layer("down", 512),  # 5
        Layer("c2f", 512, 6),
        Layer("down", 1024),
        Layer("c2f", 1024, 3),
        Layer("sppf", 1024),
        Layer("up"),  # 10
        Layer("cat", skip=6),
        Layer("c2f-no-add", 512, 3),
        Layer("up"),
        Layer("cat", skip=4),
        Layer("c2f-no-add", 256, 3),  # 15
        Layer("down", 256),
        Layer("cat", skip=12),
        Layer("c2f-no-add", 512, 3),
        Layer("down", 512),
        Layer("cat", skip=9),  # 20
        Layer("c2f-no-add", 1024, 3),
    ]


def _v11(scale: str) -> list[Layer]:
    block: Kind = "c3k2-b" if scale in "ns" else "c3k2-k"
    return [
        Layer("down", 64),
        Layer("down", 128),
        Layer(block, 256, 2, 0.25),
        Layer("down", 256),
        Layer(block, 512, 2, 0.25),
        Layer("down", 512),  # 5
        Layer("c3k2-k", 512, 2),
        Layer("down", 1024),
        Layer("c3k2-k", 1024, 2),
        Layer("sppf", 1024),
        Layer("c2psa", 1024, 2),  # 10
        Layer("up"),
        Layer("cat", skip=6),
        Layer(block, 512, 2),
        Layer("up"),
        Layer("cat", skip=4),  # 15
        Layer(block, 256, 2),
        Layer("down", 256),
        Layer("cat", skip=13),
        Layer(block, 512, 2),
        Layer("down", 512),  # 20
        Layer("cat", skip=10),
        Layer("c3k2-k", 1024, 2),
    ]


FAMILIES = {
    "yolov8": Family(
        _v8,
        {
            "n": Scale(0.33, 0.25, 1024),
            "s": Scale(0.33, 0.5, 1024),
            "m": Scale(0.67, 0.75, 768),
            "l": Scale(1, 1, 512),
            "x": Scale(1, 1.25, 512),
        },
        head_sources=(15, 18, 21),
        light_head=False,
    ),
    "yolo11": Family(
        _v11,
        {
            "n": Scale(0.5, 0.25, 1024),
            "s": Scale(0.5, 0.5, 1024),
            "m": Scale(0.5, 1, 512),
            "l": Scale(1, 1, 512),
            "x": Scale(1, 1.5, 512),
        },
        head_sources=(16, 19, 22),
        light_head=True,
    ),
}
