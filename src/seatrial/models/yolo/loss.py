"""The YOLO loss: box, class, distance and, for oriented boxes, angle terms, in 32-bit floats."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.detector import Targets
from seatrial.models.yolo.assigner import AssignerConfig, assign_anchors, gather_rows
from seatrial.models.yolo.ciou import ciou
from seatrial.models.yolo.head import ONE_TO_MANY, ONE_TO_ONE, HeadOutputs, decode_boxes
from seatrial.models.yolo.oriented import VARIANCE_FLOOR, find_nearest_representation, probiou, rotate, split_boxes

BOX_GAIN = 7.5
CLASS_GAIN = 0.5
DISTANCE_GAIN = 1.5
ANGLE_GAIN = 1.0
_LOG_ASPECT_SCALE = 3
"""The angle term fades for boxes whose sides' log ratio nears this, since their overlap tells the angle."""

BoxTerm = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(B, P) losses from predicted and true corners (B, P, 4) in grid units, and their strides (B, P, 1)."""
OrientedTerm = Callable[[Tensor, Tensor], Tensor]
"""(B, P) losses from predicted and true oriented boxes (B, P, 5) in grid units."""


def ciou_loss(predicted: Tensor, truth: Tensor, strides: Tensor) -> Tensor:
    return 1 - ciou(predicted, truth)


def probiou_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    return 1 - probiou(predicted, truth, VARIANCE_FLOOR)


def angle_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    """A square's Gaussian is round, and so blind to the angle. This is not, and is 0 at every quarter turn."""
    _, sides, true_angles = split_boxes(truth)
    log_width, log_height = (sides + 1e-9).log().unbind(-1)
    weight = (-((log_width - log_height) / _LOG_ASPECT_SCALE).square()).exp()
    return weight * (2 * (predicted[..., 4] - true_angles[..., 0])).sin().square()


class FocalWeight(nn.Module):
    """Weighs the class loss of each positive anchor's true class."""

    def forward(self, probability: Tensor, quality: Tensor) -> Tensor:
        raise NotImplementedError

    def begin_epoch(self) -> None:
        """A chance to adapt."""


@dataclass
class LossPlan:
    box_term: BoxTerm = ciou_loss
    oriented_term: OrientedTerm | None = None
    """What stands for `box_term` where boxes are oriented. By default it is ProbIoU's."""
    emphasis: Callable[[], FocalWeight] | None = None
    """Makes the focal weight, if there is one."""
    widen_small: bool = True
    """Whether a box narrower than the second stride is widened to it when looking for anchors (STAL)."""
    progressive: bool = True
    """Whether a dual head's loss moves from the first pair to the second (ProgLoss), or is their plain sum."""


def _distribution_focal_loss(sides: Tensor, distances: Tensor) -> Tensor:
    """Cross-entropy against the two bins around each true distance (DFL; Li et al., NeurIPS 2020)."""
    bins = torch.arange(sides.shape[-1] // 4, device=sides.device)
    distances = distances.clamp(0, len(bins) - 1.01)
    bin_weights = (1 - (distances[..., None] - bins).abs()).clamp(min=0)
    return -(sides.unflatten(-1, (4, -1)).log_softmax(-1) * bin_weights).sum(-1).mean(-1)


def _l1_distance_loss(error: Tensor, height: int, width: int) -> Tensor:
    """YOLO26 has no bins, and takes the four sides' error in pixels as a share of the image."""
    error = error.abs()
    return (error[..., ::2] / width + error[..., 1::2] / height).sum(-1) / 4


class _Matches(NamedTuple):
    """The P positive anchors of each image. The fields are those of `HeadOutputs`."""

    sides: Tensor
    centres: Tensor
    strides: Tensor
    truth: Tensor  # (B, P, 4 or 5) the box that each answers for


class YoloLoss(nn.Module):
    pair_weights: Tensor
    class_weights: Tensor

    def __init__(self, plan: LossPlan, classes: int, second_stride: int) -> None:
        super().__init__()
        self.plan = plan
        self.emphasis = plan.emphasis() if plan.emphasis else None  # its name is in the keys of stored weights
        min_side = second_stride if plan.widen_small else 0
        self.one_to_many = AssignerConfig(top_k=10, min_side=min_side)
        if plan.progressive:
            self.one_to_one = AssignerConfig(top_k=7, min_side=min_side, best_only=True)
            pair_weights = [0.8, 0.2]
        else:
            self.one_to_one = AssignerConfig(top_k=1, min_side=min_side)
            pair_weights = [1.0, 1.0]
        self.register_buffer("pair_weights", torch.tensor(pair_weights), persistent=False)
        self.register_buffer("class_weights", torch.ones(classes), persistent=False)

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        if self.plan.progressive:
            one_to_many_weight = 0.1 + 0.7 * max(1 - epoch / max(epochs - 1, 1), 0)
            self.pair_weights.copy_(torch.tensor([one_to_many_weight, 1 - one_to_many_weight]))
        if self.emphasis:
            self.emphasis.begin_epoch()

    def forward(self, pairs: list[HeadOutputs], targets: Targets, height: int, width: int) -> Tensor:
        loss = self._pair_loss(pairs[ONE_TO_MANY], targets, self.one_to_many, height, width)
        if len(pairs) == 1:
            return loss
        loss = self.pair_weights[ONE_TO_MANY] * loss
        one_to_one_loss = self._pair_loss(pairs[ONE_TO_ONE], targets, self.one_to_one, height, width)
        return loss + self.pair_weights[ONE_TO_ONE] * one_to_one_loss

    def _class_loss(self, logits: Tensor, anchor: Tensor, label: Tensor, quality: Tensor) -> Tensor:
        # Cross-entropy on a logit z with target q is softplus(z) - q z, and q is 0 off the positives.
        # So every logit gets the first term, and only the positives a correction.
        positive_logits = logits.flatten(1).gather(1, anchor * logits.shape[-1] + label)
        correction = -quality * positive_logits
        if self.emphasis:
            focal_weight = torch.where(quality > 0, self.emphasis(positive_logits.sigmoid(), quality), 1)
            correction = correction + (focal_weight - 1) * (functional.softplus(positive_logits) + correction)
        background_loss = (functional.softplus(logits) * self.class_weights).sum()
        return background_loss + (correction * self.class_weights[label]).sum()

    def _upright_box_loss(self, matches: _Matches, height: int, width: int) -> Tensor:
        sides, centres, strides, truth = matches
        predicted = decode_boxes(sides, centres, strides)
        if sides.shape[-1] > 4:
            distances = torch.cat([centres - truth[..., :2], truth[..., 2:] - centres], -1) / strides
            distance_loss = _distribution_focal_loss(sides, distances)
        else:
            distance_loss = _l1_distance_loss(predicted - truth, height, width)
        box_loss = self.plan.box_term(predicted / strides, truth / strides, strides)
        return BOX_GAIN * box_loss + DISTANCE_GAIN * distance_loss

    def _oriented_box_loss(self, matches: _Matches, angles: Tensor, height: int, width: int) -> Tensor:
        sides, centres, strides, truth = matches
        has_bins = sides.shape[-1] > 4
        true_centres, true_sides, true_angles = split_boxes(truth)
        if has_bins:
            # A quarter turn with the sides swapped is the same box, and DFL must not charge for predicting that.
            true_sides, true_angles = find_nearest_representation(true_sides, true_angles, angles.detach())
        # The anchor's distances to the true box's sides, along and across that box.
        offsets = rotate(true_centres - centres, -true_angles)
        distances = torch.cat([true_sides / 2 - offsets, true_sides / 2 + offsets], -1)
        if has_bins:
            distance_loss = _distribution_focal_loss(sides, distances / strides)
        else:
            distance_loss = _l1_distance_loss(sides * strides - distances, height, width)

        units = torch.cat([strides.expand(-1, -1, 4), torch.ones_like(strides)], -1)  # an angle has no length
        predicted = decode_boxes(sides, centres, strides, angles)
        box_loss = (self.plan.oriented_term or probiou_loss)(predicted / units, truth / units)
        return BOX_GAIN * box_loss + DISTANCE_GAIN * distance_loss + ANGLE_GAIN * angle_loss(predicted, truth)

    def _pair_loss(
        self, outputs: HeadOutputs, targets: Targets, assigner: AssignerConfig, height: int, width: int
    ) -> Tensor:
        logits = outputs.logits.float()
        with torch.no_grad():
            all_boxes = decode_boxes(outputs.sides, outputs.centres, outputs.strides, outputs.angles)
            anchor, target, quality = assign_anchors(all_boxes, logits.sigmoid(), outputs.centres, targets, assigner)

        matches = _Matches(
            sides=gather_rows(outputs.sides, anchor).float(),
            centres=outputs.centres[anchor],
            strides=outputs.strides[anchor],
            truth=gather_rows(targets.boxes_xyxy, target),
        )
        if outputs.angles is None:
            box_loss = self._upright_box_loss(matches, height, width)
        else:
            box_loss = self._oriented_box_loss(matches, gather_rows(outputs.angles, anchor), height, width)

        total = CLASS_GAIN * self._class_loss(logits, anchor, targets.labels.gather(1, target), quality)
        total = total + (quality * box_loss).sum()
        return len(logits) * total / quality.sum().clamp(min=1)
