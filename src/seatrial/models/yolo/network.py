"""A YOLO detector, built from its family's table."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from seatrial.models.detector import Candidates, Detector, Targets
from seatrial.models.yolo.blocks import Bottleneck, C2Psa, Conv, Split, Sppf, ThreeConv, Unit
from seatrial.models.yolo.head import Head, Outputs, decode
from seatrial.models.yolo.loss import YoloLoss
from seatrial.models.yolo.tables import Family, Layer

_SPLIT_UNITS: dict[str, Unit] = {
    "c2f": Bottleneck,
    "c2f-no-add": partial(Bottleneck, residual=False),
    "c3k2-b": partial(Bottleneck, squeeze=2),
    "c3k2-k": lambda width: ThreeConv(width, width, Bottleneck, 2),
}


def _module(layer: Layer, inputs: int, outputs: int, repeats: int) -> nn.Module:
    match layer.kind:
        case "down":
            return Conv(inputs, outputs, 3, 2)
        case "up":
            return nn.Upsample(scale_factor=2)
        case "cat":
            return nn.Identity()
        case "sppf":
            return Sppf(inputs, outputs)
        case "c2psa":
            return C2Psa(outputs, repeats)
        case _:
            return Split(inputs, outputs, _SPLIT_UNITS[layer.kind], repeats, layer.ratio)


class Yolo(Detector):
    fixed_shapes = True

    def __init__(self, family: Family, letter: str, classes: int, small_start: bool) -> None:
        super().__init__()
        scale, layers = family.scales[letter], family.layers(letter)
        self.skips = [layer.skip for layer in layers]
        self.head_sources = family.head_sources
        self.model = nn.ModuleList()
        widths: list[int] = []
        strides: list[int] = []
        width, stride = 3, 1
        for layer in layers:
            inputs = width if layer.skip is None else width + widths[layer.skip]
            width = scale.channels(layer.width) or inputs
            stride = int(stride * {"down": 2, "up": 0.5}.get(layer.kind, 1))
            self.model.append(_module(layer, inputs, width, scale.repeats(layer.repeats)))
            widths.append(width)
            strides.append(stride)
        self.stride = max(strides)
        head_strides = [strides[i] for i in self.head_sources]
        head = Head([widths[i] for i in self.head_sources], head_strides, classes, family.light_head)
        if small_start:
            head.start_small()
        self.model.append(head)
        self.criterion = YoloLoss(min_side=head_strides[1])

    def forward(self, images: Tensor) -> Outputs:
        x = images
        kept: dict[int, Tensor] = {}
        for number, skip in enumerate(self.skips):
            x = self.model[number](x if skip is None else torch.cat([x, kept[skip]], 1))
            if number in self.skips or number in self.head_sources:
                kept[number] = x
        return self.model[-1]([kept[number] for number in self.head_sources])

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Compile the network and the loss apart: other padding then recompiles only the loss."""
        super().compile(*args, **kwargs)
        self.criterion.compile(*args, **kwargs)

    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        return self.criterion(self(images), targets)

    def propose(self, images: Tensor) -> Candidates:
        outputs = self(images)
        return Candidates(decode(outputs.sides, outputs.centres, outputs.strides), outputs.logits.float().sigmoid())
