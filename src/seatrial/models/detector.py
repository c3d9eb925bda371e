"""What the trainer and the predictor need from a model.

A box is its left, top, right and bottom. An oriented box has a fifth number: the angle by which it is turned about its
centre, in radians and clockwise on the screen.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn


class Targets(NamedTuple):
    """The true boxes of B images, padded to M an image."""

    boxes_xyxy: Tensor  # (B, M, 4) float32, input pixels; (B, M, 5) for an oriented detector
    labels: Tensor  # (B, M) int64, 0 in the padding
    real: Tensor  # (B, M) bool, False in the padding


class Candidates(NamedTuple):
    """N boxes for each of B images, before any threshold or suppression. Oriented ones have 5 numbers for 4."""

    boxes_xyxy: Tensor  # (B, N, 4) float32, input pixels; or (B, N, K, 4) where each class has its own box
    scores: Tensor  # (B, N, K) float32, from 0 to 1


class Detector(nn.Module, ABC):
    """A network that can be trained and can propose boxes.

    Images are (B, 3, H, W) RGB floats from 0 to 1. Any further normalisation is the detector's own.
    """

    stride: int = 32
    """Input heights and widths are multiples of this."""

    square: bool = False
    """Whether pictures are padded to the square of training in prediction too."""

    oriented: bool = False
    """Whether its targets and candidates have angles."""

    nms_iou: float | None = 0.7
    """Overlap above which the weaker of two boxes of a class is dropped. None for NMS-free models."""

    fixed_shapes: bool = False
    """Whether `loss` keeps its shapes and reads nothing back, so that it can be compiled and captured."""

    traced: bool = False
    """Whether `export` must trace `propose`, because its shapes depend on the picture."""

    @abstractmethod
    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        """The scalar to minimise, summed over the images: gradients of batches are added, not averaged."""

    @abstractmethod
    def propose(self, images: Tensor) -> Candidates:
        """Candidate boxes. Called in evaluation mode."""

    def propose_above(self, images: Tensor, min_score: float) -> Candidates:
        """As `propose`, for a caller who reads only the boxes that score more than `min_score`."""
        return self.propose(images)

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        """Called before each epoch, from 0. Change tensors in place: a captured step keeps reading them."""

    def start_small(self) -> None:
        """Called once before training, unless the recipe turns `small_start` off: make the first boxes small."""

    def set_class_weights(self, weights: Tensor) -> None:
        """Weigh each class's loss by these (K,) factors. A model without this method is refused `class_weights`."""
        raise NotImplementedError

    def layers(self) -> list[list[nn.Module]]:
        """What `freeze` counts, from the input on."""
        return []

    def backbone(self) -> list[nn.Module]:
        """What `backbone_rate` applies to."""
        return [module for layer in self.layers() for module in layer]

    def list_class_branches(self) -> list[nn.Module]:
        """What MuSGD trains at three times the rate."""
        return []

    def fold(self) -> None:
        """Get ready to do nothing but `propose`, for instance by folding norms into convolutions."""

    def every_layer(self, images: Tensor) -> object:
        """A pass through all layers that have weights, for counting operations."""
        return self.propose(images)

    def placed(self, device: torch.device) -> Self:
        """On the device and channels-last, the faster layout for convolutions on both GPUs and CPUs."""
        return self.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
