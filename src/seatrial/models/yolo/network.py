"""A YOLO detector, built from its plan."""

from typing import Any

import torch
from torch import Tensor, nn

from seatrial.models.detector import Candidates, Detector, Targets
from seatrial.models.yolo.folding import fold_norms
from seatrial.models.yolo.head import Head, Outputs, decode
from seatrial.models.yolo.loss import YoloLoss
from seatrial.models.yolo.plan import Key, Plan

_INPUT = -1


class Yolo(Detector):
    fixed_shapes = True

    def __init__(self, plan: Plan, classes: int) -> None:
        super().__init__()
        self.wiring = [(key, layer.sources, layer.apart) for key, layer in plan.layers.items()]
        self.levels, self.head_key = plan.levels, str(plan.head_number)
        self.backbone_layers = plan.backbone_layers
        self.last_reader = {source: key for key, sources, _ in self.wiring for source in sources}
        self.last_reader |= dict.fromkeys(self.levels, self.head_key)
        self.model = nn.ModuleDict()
        widths: dict[Key, int] = {_INPUT: 3}
        strides: dict[Key, int] = {_INPUT: 1}
        for key, layer in plan.layers.items():
            inputs = [widths[source] for source in layer.sources]
            inputs = inputs if layer.apart else [sum(inputs)]
            widths[key] = plan.scale.channels(layer.width) or inputs[0]
            strides[key] = int(strides[layer.sources[0]] * layer.step)
            repeats = {"repeats": plan.scale.repeats(layer.repeats)} if layer.repeats else {}
            self.model[str(key)] = layer.make(*inputs, widths[key], **repeats)
        self.stride = max(strides.values())
        head = Head([widths[key] for key in self.levels], [strides[key] for key in self.levels], classes, plan.head)
        self.model[self.head_key] = head
        self.criterion = YoloLoss(plan.loss, classes, head.strides[1])
        self.predicting_pair = int(plan.head.dual and not plan.head.nms)
        self.nms_iou = None if self.predicting_pair else 0.7

    @property
    def head(self) -> Any:
        return self.model[self.head_key]

    def forward(self, images: Tensor, only: int | None = None) -> list[Outputs]:
        maps: dict[Key, Tensor] = {_INPUT: images}
        for key, sources, apart in self.wiring:
            inputs = [maps.pop(source) if self.last_reader[source] == key else maps[source] for source in sources]
            maps[key] = self.model[str(key)](*(inputs if apart or len(inputs) == 1 else [torch.cat(inputs, 1)]))
        return self.head([maps[key] for key in self.levels], only)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Compile the network and the loss apart: other padding then recompiles only the loss."""
        super().compile(*args, **kwargs)
        self.criterion.compile(*args, **kwargs)

    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        return self.criterion(self(images), targets, *images.shape[2:])

    def propose(self, images: Tensor) -> Candidates:
        [outputs] = self(images, self.predicting_pair)
        return Candidates(decode(outputs.sides, outputs.centres, outputs.strides), outputs.logits.float().sigmoid())

    def every_layer(self, images: Tensor) -> object:
        return self(images)

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        self.criterion.begin_epoch(epoch, epochs)

    def layers(self) -> list[list[nn.Module]]:
        """By their published numbers. A layer that a change added goes with the one before it."""
        numbered: list[list[nn.Module]] = [[] for _ in range(int(self.head_key) + 1)]
        number = 0
        for key, module in self.model.items():
            number = int(key) if key.isdecimal() else number
            numbered[number].append(module)
        return numbered

    def backbone(self) -> list[nn.Module]:
        return [module for layer in self.layers()[: self.backbone_layers] for module in layer]

    def fold(self) -> None:
        fold_norms(self)
