"""What the adapters of other libraries' detectors share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seatrial.models.detector import Targets

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Normalise(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, mean: Sequence[float], spread: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("spread", torch.tensor(spread).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.spread


def unpadded(targets: Targets) -> list[tuple[Tensor, Tensor]]:
    """Each image's corners and labels."""
    return [(boxes[real], labels[real]) for boxes, labels, real in zip(*targets, strict=True)]


def stages_of(backbone: nn.Module) -> list[list[nn.Module]]:
    """A backbone's stem and stages. A norm goes with what comes before it."""
    stages: list[list[nn.Module]] = []
    parts = [child for child in backbone.children() if child.state_dict()]
    if len(parts) == 1:
        return stages_of(parts[0])
    for part in parts:
        if stages and "Norm" in type(part).__name__:
            stages[-1].append(part)
        else:
            stages += [[stage] for stage in getattr(part, "stages", [part])]
    return stages
