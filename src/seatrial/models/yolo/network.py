"""A YOLO detector, built from its plan."""

from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import torch
from torch import Tensor, nn

from seatrial.models.detector import Candidates, Detector, Targets
from seatrial.models.yolo.fusion import fuse_batch_norms
from seatrial.models.yolo.head import ONE_TO_MANY, ONE_TO_ONE, Head, HeadOutputs, decode_boxes
from seatrial.models.yolo.loss import YoloLoss
from seatrial.models.yolo.plan import IMAGE, TAP_STRIDES, Key, Plan
from seatrial.models.yolo.sparse_head import propose_sparsely

_ORIENTED_NMS_IOU = 0.3
"""Thin boxes on one ship overlap little if their angles differ, and ships side by side hardly overlap at all."""


class Wire(NamedTuple):
    """How one layer gets its input. The fields are those of `Layer`."""

    key: Key
    sources: tuple[Key, ...]
    apart: bool


@runtime_checkable
class StagedBackbone(Protocol):
    """Another backbone whose stages can be frozen by the numbers of the taps, and which folds its own norms."""

    def split_by_tap(self) -> list[list[nn.Module]]: ...

    def fold(self) -> None: ...


class Yolo(Detector):
    """Backbone, neck and head lie in the one dictionary `model`, as published checkpoints name their tensors."""

    fixed_shapes = True

    def __init__(self, plan: Plan, classes: int, oriented: bool = False) -> None:
        super().__init__()
        self.oriented = oriented
        self.wiring = [Wire(key, layer.sources, layer.apart) for key, layer in plan.layers.items()]
        self.levels = plan.levels
        self.head_key = str(plan.head_number)
        self.backbone_layers = plan.backbone_layers
        # A map is let go once its last reader has it, which lowers the peak memory of prediction.
        self.last_reader = {source: wire.key for wire in self.wiring for source in wire.sources}
        self.last_reader |= dict.fromkeys(self.levels, self.head_key)

        self.model = nn.ModuleDict()
        widths: dict[Key, int] = {IMAGE: 3}
        strides: dict[Key, int] = {IMAGE: 1}
        for key, layer in plan.layers.items():
            input_widths = [widths[source] for source in layer.sources]
            if not layer.apart:
                input_widths = [sum(input_widths)]
            widths[key] = plan.scale.channels(layer.width) or input_widths[0]
            strides[key] = int(strides[layer.sources[0]] * layer.step)
            options = {"repeats": plan.scale.repeats(layer.repeats)} if layer.repeats else {}
            self.model[str(key)] = layer.make(*input_widths, widths[key], **options)
        self.stride = max(strides.values())

        level_widths = [widths[key] for key in self.levels]
        level_strides = [strides[key] for key in self.levels]
        self.model[self.head_key] = Head(level_widths, level_strides, classes, plan.head, oriented)
        self.criterion = YoloLoss(plan.loss, classes, second_stride=level_strides[1])
        nms_free = plan.head.dual and not plan.head.nms
        self.predicting_pair = ONE_TO_ONE if nms_free else ONE_TO_MANY
        if nms_free:
            self.nms_iou = None
        elif oriented:
            self.nms_iou = _ORIENTED_NMS_IOU

    @property
    def head(self) -> Head:
        return cast(Head, self.model[self.head_key])

    def _extract_levels(self, images: Tensor) -> list[Tensor]:
        maps: dict[Key, Tensor] = {IMAGE: images}
        for key, sources, apart in self.wiring:
            inputs = [maps.pop(source) if self.last_reader[source] == key else maps[source] for source in sources]
            if not apart and len(inputs) > 1:
                inputs = [torch.cat(inputs, 1)]
            maps[key] = self.model[str(key)](*inputs)
        return [maps[key] for key in self.levels]

    def forward(self, images: Tensor, only_pair: int | None = None) -> list[HeadOutputs]:
        return self.head(self._extract_levels(images), only_pair)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Compile the network and the loss apart: other padding then recompiles only the loss."""
        super().compile(*args, **kwargs)
        self.criterion.compile(*args, **kwargs)

    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        height, width = images.shape[2:]
        return self.criterion(self(images), targets, height, width)

    def propose(self, images: Tensor) -> Candidates:
        [outputs] = self(images, self.predicting_pair)
        boxes_xyxy = decode_boxes(outputs.sides, outputs.centres, outputs.strides, outputs.angles)
        return Candidates(boxes_xyxy, outputs.logits.float().sigmoid())

    def propose_above(self, images: Tensor, min_score: float) -> Candidates:
        if not images.is_cpu:  # a GPU would wait for the counts
            return self.propose(images)
        return propose_sparsely(self.head, self._extract_levels(images), self.predicting_pair, min_score)

    def every_layer(self, images: Tensor) -> object:
        return self(images)

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        self.criterion.begin_epoch(epoch, epochs)

    def start_small(self) -> None:
        self.head.start_small()

    def set_class_weights(self, weights: Tensor) -> None:
        self.criterion.class_weights.copy_(weights)

    def layers(self) -> list[list[nn.Module]]:
        """By their published numbers. A layer that a change added goes with the one before it."""
        by_number: list[list[nn.Module]] = [[] for _ in range(int(self.head_key) + 1)]
        number = 0
        for key, module in self.model.items():
            if key.isdecimal():
                number = int(key)
            by_number[number].append(module)
        stem = self.model["0"]
        if isinstance(stem, StagedBackbone):
            by_number[0] = []
            for tap, modules in zip(TAP_STRIDES, stem.split_by_tap(), strict=True):
                by_number[tap] += modules
        return by_number

    def backbone(self) -> list[nn.Module]:
        if isinstance(self.model["0"], StagedBackbone):
            return [self.model["0"]]  # all else starts afresh
        return [module for layer in self.layers()[: self.backbone_layers] for module in layer]

    def list_class_branches(self) -> list[nn.Module]:
        return [pair.classes for pair in self.head.pairs]

    def fold(self) -> None:
        fuse_batch_norms(self)
        if isinstance(self.model["0"], StagedBackbone):
            self.model["0"].fold()
