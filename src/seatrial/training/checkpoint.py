"""Everything that a killed run needs to go on as if nothing had happened."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import torch
from torch import Tensor

from seatrial.models.weights import to_arrays
from seatrial.store.runs import Epoch
from seatrial.store.tensors import read_tensors, write_tensors

Parts = Mapping[str, Mapping[str, Tensor]]


class Position(msgspec.Struct):
    """How far a run has come. Random draws depend only on the seed and the batch's number, so none is stored."""

    history: list[Epoch] = msgspec.field(default_factory=list)
    best_epoch: int = 0
    best_score: float | None = None
    updates: int = 0
    waiting_batches: int = 0
    seconds: float = 0


def _named(parts: Parts) -> dict[str, Tensor]:
    return {f"{part}/{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}


def save_checkpoint(path: Path, parts: Parts, position: Position) -> None:
    write_tensors(path, to_arrays(_named(parts)), position)


def restore(path: Path, parts: Parts) -> Position:
    """Fill the tensors in place from the checkpoint, if there is one."""
    if not path.exists():
        return Position()
    arrays, position = read_tensors(path, Position)
    for name, tensor in _named(parts).items():
        tensor.copy_(torch.from_numpy(arrays[name]))
    return position
