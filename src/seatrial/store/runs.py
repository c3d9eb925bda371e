"""The folder of one training run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from seatrial.files import write_record
from seatrial.records import Record
from seatrial.store.format import FORMAT, read_versioned

OVERLAP = 0.2
"""The least share of a tile that its neighbour covers too."""


class View(msgspec.Struct, frozen=True):
    """How a trained model looks at a picture. Entries that differ only in this share their runs."""

    flip: bool = False
    tile: Annotated[int, Meta(ge=0)] | None = None
    """In original pixels. 0 is the whole picture, and None is as the model was trained."""
    tile_overlap: Annotated[float, Meta(ge=0, le=0.5)] = OVERLAP

    def __post_init__(self) -> None:
        if self.tile and self.tile < 32:
            raise ValueError("a tile is 32 px or more, or 0 for the whole picture")

    @property
    def ending(self) -> str:
        """Of its files' names."""
        tile = "" if self.tile is None else f"-tile{self.tile}"
        return "-flip" * self.flip + tile + f"-overlap{self.tile_overlap:g}" * (self.tile_overlap != OVERLAP)


class Card(Record):
    """Stored inside the weights: all that is needed to use them."""

    model: str
    classes: list[str]
    class_ids: list[int]
    size: int
    white: float | None
    """The value that becomes 255 in images with more than 8 bits."""
    max_boxes: int
    """The most detections that an image, or a tile, gets."""
    frangi: bool = False
    tile: int = 0
    tile_overlap: float = OVERLAP
    flip: bool = False
    threshold: float | None = None
    """The least score of a contact, as chosen on validation data."""
    config: dict[str, Any] | None = None
    """Of a transformers model."""
    own_code: bool = False

    def viewing(self, view: View) -> "Card":
        """The threshold was chosen for one view, and goes with any other."""
        tile = self.tile if view.tile is None else view.tile
        card = msgspec.structs.replace(self, flip=view.flip, tile=tile, tile_overlap=view.tile_overlap)
        return card if card == self else msgspec.structs.replace(card, threshold=None)


class Epoch(Record):
    epoch: int
    """From 1."""
    loss: float
    """The mean for an image."""
    learning_rate: float
    validation: dict[str, float | None]


class Outcome(Record):
    seconds: float
    """Everything from decoding the images to saving the weights, validation included."""
    images_per_second: float
    best_epoch: int
    history: list[Epoch]
    device: str
    versions: dict[str, str]
    notes: list[str] = msgspec.field(default_factory=list)


class RunRecord(Record, kw_only=True):
    format: int = FORMAT
    model: str
    seed: int
    recipe: dict[str, Any]
    data: str
    """The fingerprint of the data set with its splits."""
    weights: str | None = None
    """The name of the starting weights, or the hash of their file."""
    code: str | None = None
    """The hash of the user's file of models and changes."""
    outcome: Outcome | None = None
    """None until training has ended well."""
    diverged: str | None = None
    """What happened, if the loss stopped being a number."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record_file(self) -> Path:
        return self.path / "run.json"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    def predictions(self, split: str, view: View | None = None) -> Path:
        return self.path / f"predictions-{split}{view.ending if view else ''}.json"

    def read(self) -> RunRecord | None:
        return read_versioned(self.record_file, RunRecord) if self.record_file.is_file() else None

    def write(self, record: RunRecord) -> None:
        write_record(self.record_file, record)
