"""SSD300, RetinaNet and Faster R-CNN from torchvision, without its resizing, downloads and score cut-offs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torchvision import models
from torchvision.models.detection.image_list import ImageList

from seatrial.models.adapting import Normalise, stages_of, unpadded
from seatrial.models.detector import Candidates, Detector, Targets

_BUILDERS = {"ssd300": "ssd300_vgg16", "retinanet": "retinanet_resnet50_fpn", "faster-rcnn": "fasterrcnn_resnet50_fpn"}


def published_state(name: str, trained_on: str) -> dict[str, Tensor]:
    """Downloads the whole detector for "coco", and its backbone for "imagenet"."""
    if trained_on == "coco":
        return models.get_model(_BUILDERS[name], weights="COCO_V1").state_dict()
    if name == "ssd300":
        return models.get_model(_BUILDERS[name], weights_backbone="IMAGENET1K_FEATURES").backbone.state_dict()
    return models.resnet50(weights="IMAGENET1K_V1").state_dict()


class _AsGiven(Normalise):
    """Stands in for torchvision's transform, which would resize the images to 800 px."""

    def forward(self, images: Tensor, targets: Any = None) -> Any:
        return ImageList(super().forward(images), [(images.shape[2], images.shape[3])] * len(images)), targets

    def postprocess(self, result: Any, *sizes: Any) -> Any:
        return result


def _as_float(module: nn.Module, inputs: Any, output: Any) -> Any:
    if isinstance(output, dict):
        return {key: value.float() for key, value in output.items()}
    return output.float() if isinstance(output, Tensor) else [_as_float(module, inputs, part) for part in output]


def _float_maps(module: nn.Module, inputs: Any) -> Any:
    return inputs[0], [level[:1, :1].float() for level in inputs[1]]


class Torchvision(Detector):
    nms_iou = 0.5
    first_label = 1
    """Of the classes. Before it comes the background, if the model has a score for that."""

    def __init__(self, name: str, classes: int, heads: tuple[str, ...], anchors: str) -> None:
        super().__init__()
        self.net: Any = models.get_model(
            _BUILDERS[name], weights=None, weights_backbone=None, num_classes=classes + self.first_label
        )
        self.net.transform = _AsGiven(self.net.transform.image_mean, self.net.transform.image_std)
        # Anchors and boxes take the type of the maps, and bfloat16 cannot tell pixel 600 from 601.
        self.net.get_submodule(anchors).register_forward_pre_hook(_float_maps)
        for head in heads:
            self.net.get_submodule(head).register_forward_hook(_as_float)

    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        listed = [{"boxes": boxes, "labels": labels + self.first_label} for boxes, labels in unpadded(targets)]
        return len(images) * torch.stack(list(self.net(images, listed).values())).sum()

    def layers(self) -> list[list[nn.Module]]:
        return stages_of(next(self.net.backbone.children()))

    def _dense(self, images: Tensor) -> tuple[Tensor, Tensor]:
        batch = self.net.transform(images)[0]
        maps = list(self.net.backbone(batch.tensors).values())
        outputs, anchors = self.net.head(maps), self.net.anchor_generator(batch, maps)[0]
        boxes = [self.net.box_coder.decode_single(shifts, anchors) for shifts in outputs["bbox_regression"]]
        return torch.stack(boxes), outputs["cls_logits"]


class Ssd(Torchvision):
    """Liu et al., ECCV 2016."""

    stride, square, nms_iou = 300, True, 0.45

    def __init__(self, classes: int) -> None:
        super().__init__("ssd300", classes, ("head",), "anchor_generator")

    def propose(self, images: Tensor) -> Candidates:
        boxes, logits = self._dense(images)
        return Candidates(boxes, logits.softmax(-1)[..., 1:])


class RetinaNet(Torchvision):
    """Lin et al., ICCV 2017."""

    first_label = 0

    def __init__(self, classes: int) -> None:
        super().__init__("retinanet", classes, ("head",), "anchor_generator")

    def propose(self, images: Tensor) -> Candidates:
        boxes, logits = self._dense(images)
        return Candidates(boxes, logits.sigmoid())


class FasterRcnn(Torchvision):
    """Ren et al., NeurIPS 2015, with the feature pyramid of Lin et al., CVPR 2017."""

    traced = True

    def __init__(self, classes: int) -> None:
        super().__init__("faster-rcnn", classes, ("rpn.head", "roi_heads.box_predictor"), "rpn.anchor_generator")
        self.net.roi_heads.box_roi_pool.register_forward_pre_hook(
            lambda module, inputs: (_as_float(module, None, inputs[0]), *inputs[1:])
        )

    def propose(self, images: Tensor) -> Candidates:
        batch, second = self.net.transform(images)[0], self.net.roi_heads
        maps = self.net.backbone(batch.tensors)
        regions = self.net.rpn(batch, maps)[0]
        logits, shifts = second.box_predictor(second.box_head(second.box_roi_pool(maps, regions, batch.image_sizes)))
        parts = second.box_coder.decode(shifts, regions)[:, 1:], logits.softmax(-1)[:, 1:]
        if len(regions) == 1:
            return Candidates(parts[0][None], parts[1][None])
        counts = [len(own) for own in regions]
        return Candidates(*(pad_sequence(list(part.split(counts)), batch_first=True) for part in parts))
