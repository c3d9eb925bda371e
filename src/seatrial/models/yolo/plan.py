"""A YOLO before it is built: its layers, head and loss as data that changes can edit."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from torch import nn

from seatrial.messages import InputError
from seatrial.models.yolo.blocks import Conv
from seatrial.models.yolo.head import HeadPlan
from seatrial.models.yolo.loss import LossPlan

Key = int | str
"""A layer's number in the published table, or a name for a layer that a change adds."""


class Scale(NamedTuple):
    depth: float
    width: float
    cap: int

    def channels(self, nominal: int) -> int:
        return math.ceil(min(nominal, self.cap) * self.width / 8) * 8

    def repeats(self, nominal: int) -> int:
        return max(round(nominal * self.depth), 1)


@dataclass(frozen=True)
class Layer:
    make: Callable[..., nn.Module]
    """Called with the input's width, the output's and, if the layer has them, `repeats=`."""
    width: int = 0
    """Nominal: four times that of a nano model. 0 keeps the input's."""
    repeats: int = 0
    step: float = 1
    """Its stride over that of its first source."""
    sources: tuple[Key, ...] = ()
    apart: bool = False
    """Whether `make` and the module take each source as an argument. Otherwise the sources are concatenated."""

    def of(self, *sources: Key) -> "Layer":
        return replace(self, sources=sources)


def conv(width: int) -> Layer:
    return Layer(Conv, width)


def down(width: int, **options: Any) -> Layer:
    return Layer(partial(Conv, **{"kernel": 3, "stride": 2, **options}), width, step=2)


UP = Layer(lambda inputs, outputs: nn.Upsample(scale_factor=2), step=0.5)
CAT = Layer(nn.Identity)


@dataclass
class Plan:
    family: str
    scale: Scale
    layers: dict[Key, Layer]
    """In the order in which they run."""
    levels: list[Key]
    """The layers that the head reads, finest first."""
    head: HeadPlan
    loss: LossPlan
    head_number: int
    backbone_layers: int
    editor: str = ""
    """The change that is being applied."""
    _users: dict[str, list[tuple[str, bool]]] = field(default_factory=dict)

    def _use(self, parts: Iterable[str], alone: bool) -> None:
        for part in parts:
            for other, other_alone in self._users.setdefault(part, []):
                if other != self.editor and (alone or other_alone):
                    owner, rival = (other, self.editor) if other_alone else (self.editor, other)
                    raise InputError(f"+{rival} cannot be combined with +{owner}, which replaces {part}.")
            self._users[part].append((self.editor, alone))

    def replaces(self, *parts: str) -> None:
        """Refuse any other change that replaces or needs these parts."""
        self._use(parts, alone=True)

    def needs(self, *parts: str) -> None:
        """Refuse any change that replaces these parts."""
        self._use(parts, alone=False)

    def add(self, **layers: Layer) -> None:
        self.layers.update(layers.items())

    def redirect(self, old: Key, new: Key) -> None:
        """Whatever read `old` reads `new`."""

        def moved(keys: Iterable[Key]) -> list[Key]:
            return [new if key == old else key for key in keys]

        self.layers = {key: layer.of(*moved(layer.sources)) for key, layer in self.layers.items()}
        self.levels = moved(self.levels)

    def put_after(self, after: Key, **layers: Layer) -> None:
        rows, place = list(self.layers.items()), list(self.layers).index(after) + 1
        self.layers = dict([*rows[:place], *layers.items(), *rows[place:]])

    def insert(self, after: Key, **layers: Layer) -> None:
        """Whatever read `after` reads the last of the new layers. No layer changes its number."""
        self.redirect(after, list(layers)[-1])
        self.put_after(after, **layers)

    def remake(self, keys: Iterable[Key], make: Callable[..., nn.Module], **fields: Any) -> None:
        """Other modules in these places, where they still exist."""
        self.layers |= {key: replace(self.layers[key], make=make, **fields) for key in keys if key in self.layers}

    def swap(self, keys: Iterable[Key], kind: type[nn.Module], new: Callable[[Any], nn.Module]) -> None:
        """Within these layers, put `new(old)` in the place of each module of this kind."""

        def swapped(make: Callable[..., nn.Module], *widths: int, **options: int) -> nn.Module:
            layer = make(*widths, **options)
            for name, module in list(layer.named_modules()):
                if isinstance(module, kind):
                    layer.set_submodule(name, new(module))
            return layer

        for key in set(keys) & self.layers.keys():
            self.remake([key], partial(swapped, self.layers[key].make))

    def prune(self) -> None:
        """Drop the layers that no longer lead to the head."""
        used = set(self.levels)
        for key, layer in reversed(self.layers.items()):
            used.update(layer.sources if key in used else ())
        self.layers = {key: layer for key, layer in self.layers.items() if key in used}
