"""Each YOLO family as a table of layers. A layer reads the one before it unless it names its sources."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from torch import nn

from seatrial.models.yolo.attention import A2C2f, C2Psa, Psa, PsaBlock
from seatrial.models.yolo.blocks import Bottleneck, Inverted, ScDown, Separable, Split, Sppf, ThreeConv, Unit
from seatrial.models.yolo.head import HeadPlan
from seatrial.models.yolo.hypergraph import HyperAce, PoolDown, Tunnel
from seatrial.models.yolo.loss import LossPlan
from seatrial.models.yolo.plan import CAT, UP, Key, Layer, Plan, Scale, conv, down

_NO_ADD = partial(Bottleneck, residual=False)
_HALF = partial(Bottleneck, squeeze=2)
_SEPARABLE = partial(Bottleneck, kernels=(3, 7), conv=Separable)


def _pair_of(unit: Unit, ratio: float = 0.5) -> Unit:
    return lambda width: ThreeConv(width, width, unit, 2, ratio)


def _split(unit: Unit, width: int, repeats: int = 2, ratio: float = 0.5) -> Layer:
    return Layer(partial(Split, unit=unit, ratio=ratio), width, repeats)


c3k2_b, c3k2_k = partial(_split, _HALF), partial(_split, _pair_of(Bottleneck))


def _v5(scale: str) -> list[Layer]:
    def c3(width: int, repeats: int = 3, residual: bool = True) -> Layer:
        return Layer(partial(ThreeConv, unit=partial(Bottleneck, kernels=(1, 3), residual=residual)), width, repeats)

    neck = partial(c3, residual=False)
    return [
        *(down(64, kernel=6), down(128), c3(128), down(256), c3(256, 6)),
        *(down(512), c3(512, 9), down(1024), c3(1024), Layer(Sppf, 1024)),  # 5
        *(conv(512), UP, CAT.of(11, 6), neck(512), conv(256)),  # 10
        *(UP, CAT.of(15, 4), neck(256), down(256), CAT.of(18, 14)),  # 15
        *(neck(512), down(512), CAT.of(21, 10), neck(1024)),  # 20
    ]


def _v8(scale: str) -> list[Layer]:
    c2f, neck = partial(_split, Bottleneck), partial(_split, _NO_ADD, repeats=3)
    return [
        *(down(64), down(128), c2f(128, 3), down(256), c2f(256, 6)),
        *(down(512), c2f(512, 6), down(1024), c2f(1024, 3), Layer(Sppf, 1024)),  # 5
        *(UP, CAT.of(10, 6), neck(512), UP, CAT.of(13, 4)),  # 10
        *(neck(256), down(256), CAT.of(16, 12), neck(512), down(512)),  # 15
        *(CAT.of(19, 9), neck(1024)),  # 20
    ]


def _v10(scale: str) -> list[Layer]:
    c2f, neck = partial(_split, Bottleneck), partial(_split, _NO_ADD, repeats=3)
    sc_down = partial(Layer, ScDown, step=2)
    layers = [
        *(down(64), down(128), c2f(128, 3), down(256), c2f(256, 6)),
        *(sc_down(512), c2f(512, 6), sc_down(1024), c2f(1024, 3), Layer(Sppf, 1024)),  # 5
        *(Layer(Psa, 1024), UP, CAT.of(11, 6), neck(512), UP),  # 10
        *(CAT.of(14, 4), neck(256), down(256), CAT.of(17, 13), neck(512)),  # 15
        *(sc_down(512), CAT.of(20, 10), neck(1024)),  # 20
    ]
    inverted = partial(Split, unit=partial(Inverted, large_kernel=scale in "ns"))
    for number in (22, 8, 19, 13, 6)[: "nsmlx".index(scale) + 1]:
        layers[number] = replace(layers[number], make=inverted)
    return layers


def _v11(scale: str) -> list[Layer]:
    block = c3k2_b if scale in "ns" else c3k2_k
    return [
        *(down(64), down(128), block(256, ratio=0.25), down(256), block(512, ratio=0.25)),
        *(down(512), c3k2_k(512), down(1024), c3k2_k(1024), Layer(Sppf, 1024)),  # 5
        *(Layer(C2Psa, 1024, 2), UP, CAT.of(11, 6), block(512), UP),  # 10
        *(CAT.of(14, 4), block(256), down(256), CAT.of(17, 13), block(512)),  # 15
        *(down(512), CAT.of(20, 10), c3k2_k(1024)),  # 20
    ]


def _v26(scale: str) -> list[Layer]:
    layers = _v11(scale)
    layers[9] = Layer(partial(Sppf, residual=True), 1024)
    layers[13], layers[16], layers[19] = c3k2_k(512), c3k2_k(256), c3k2_k(512)
    layers[22] = _split(lambda width: nn.Sequential(_HALF(width), PsaBlock(width)), 1024, 1)
    return layers


def _v13(scale: str) -> list[Layer]:
    large, block = scale in "lx", partial(_split, _pair_of(_SEPARABLE, 1))
    early = partial(block if large else partial(_split, _SEPARABLE), ratio=0.25)
    ds_down, gate = partial(Layer, partial(Separable, stride=2), step=2), Layer(Tunnel, apart=True).of
    ace = partial(HyperAce, unit=_pair_of(_SEPARABLE), edges={"n": 4, "x": 12}.get(scale, 8))

    def area(width: int, areas: int) -> Layer:
        return Layer(partial(A2C2f, areas=areas, large=large), width, 4)

    return [
        *(down(64), down(128, groups=2), early(256), down(256, groups=4), early(512)),
        *(ds_down(512), area(512, 4), ds_down(1024), area(1024, 1), Layer(ace, 512, 2, 2, (4, 6, 8), True)),  # 5
        *(UP, Layer(PoolDown, 1024, step=2).of(9), gate(6, 9), gate(4, 10), gate(8, 11)),  # 10
        *(UP, CAT.of(15, 12), block(512), gate(17, 9), UP.of(17)),  # 15
        *(CAT.of(19, 13), block(256), conv(256).of(10), gate(21, 22), down(256)),  # 20
        *(CAT.of(24, 18), block(512), gate(26, 9), down(512).of(26), CAT.of(28, 14)),  # 25
        *(block(1024), gate(30, 11)),  # 30
    ]


class Family(NamedTuple):
    table: Callable[[str], list[Layer]]
    scales: dict[str, Scale]
    levels: tuple[Key, ...]
    head: HeadPlan


def _scales(*rows: tuple[float, float, int]) -> dict[str, Scale]:
    return {letter: Scale(*row) for letter, row in zip("nsmlx", rows, strict=True)}


_V5 = _scales((0.33, 0.25, 1024), (0.33, 0.5, 1024), (0.67, 0.75, 1024), (1, 1, 1024), (1.33, 1.25, 1024))
_V8 = _scales((0.33, 0.25, 1024), (0.33, 0.5, 1024), (0.67, 0.75, 768), (1, 1, 512), (1, 1.25, 512))
_V11 = _scales((0.5, 0.25, 1024), (0.5, 0.5, 1024), (0.5, 1, 512), (1, 1, 512), (1, 1.5, 512))

FAMILIES = {
    "yolov5": Family(_v5, _V5, (17, 20, 23), HeadPlan(light=False)),
    "yolov8": Family(_v8, _V8, (15, 18, 21), HeadPlan(light=False)),
    "yolov10": Family(_v10, _V8, (16, 19, 22), HeadPlan(dual=True)),
    "yolo11": Family(_v11, _V11, (16, 19, 22), HeadPlan()),
    "yolov13": Family(_v13, {letter: _V11[letter] for letter in "nslx"}, (23, 27, 31), HeadPlan()),
    "yolo26": Family(_v26, _V11, (16, 19, 22), HeadPlan(dual=True, bins=1)),
}
NAMES = tuple(family + scale for family, own in FAMILIES.items() for scale in own.scales)


def plan_of(name: str) -> Plan:
    family, scale = FAMILIES[name[:-1]], name[-1]
    rows = enumerate(family.table(scale))
    layers: dict[Key, Layer] = {number: layer if layer.sources else layer.of(number - 1) for number, layer in rows}
    backbone = next(number for number, layer in enumerate(layers.values()) if layer.make is UP.make)
    head = replace(family.head)
    return Plan(name[:-1], family.scales[scale], layers, list(family.levels), head, LossPlan(), len(layers), backbone)
