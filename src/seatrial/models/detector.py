"""What the trainer and the predictor need from a model."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn


class Targets(NamedTuple):
    """The true boxes of B images, padded to M an image."""

    boxes_xyxy: Tensor  # (B, M, 4) float32, input pixels
    labels: Tensor  # (B, M) int64, 0 in the padding
    real: Tensor  # (B, M) bool, False in the padding


class Candidates(NamedTuple):
    """N boxes for each of B images, before any threshold or suppression."""

    boxes_xyxy: Tensor  # (B, N, 4) float32, input pixels
    scores: Tensor  # (B, N, K) float32, from 0 to 1


class Detector(nn.Module, ABC):
    """A network that can be trained and can propose boxes.

    Images are (B, 3, H, W) RGB floats from 0 to 1. Any further normalisation is the detector's own.
    """

    stride: int = 32
    """Input heights and widths are multiples of this."""

    nms_iou: float | None = 0.7
    """Overlap above which the weaker of two boxes of a class is dropped. None for NMS-free models."""

    fixed_shapes: bool = False
    """Whether `loss` keeps its shapes and reads nothing back, so that it can be compiled and captured."""

    @abstractmethod
    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        """The scalar to minimise, summed over the images: gradients of batches are added, not averaged."""

    @abstractmethod
    def propose(self, images: Tensor) -> Candidates:
        """Candidate boxes. Called in evaluation mode."""

    def placed(self, device: torch.device) -> Self:
        """On the device and channels-last, the faster layout for convolutions on both GPUs and CPUs."""
        return self.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
