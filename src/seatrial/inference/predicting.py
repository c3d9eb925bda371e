"""A trained detector, ready to use."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from seatrial.data.detections import Detections, Reference
from seatrial.data.formats.coco_results import write_coco_results
from seatrial.extras import require
from seatrial.files import PathLike
from seatrial.inference.detection import SCORE_FLOOR, detect
from seatrial.inference.engine import Engine
from seatrial.inference.letterbox import Picture, letterboxed
from seatrial.messages import InputError
from seatrial.metrics.matching import Rules
from seatrial.progress import tracked
from seatrial.store.runs import Card, View


@dataclass(frozen=True)
class Model:
    engine: Engine
    card: Card

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    @property
    def categories(self) -> list[Reference]:
        return list(map(Reference, self.card.class_ids, self.card.classes))

    @property
    def threshold(self) -> float:
        """The least score of a contact: the one stored with the weights, or else 0.25."""
        return Rules.confidence if self.card.threshold is None else self.card.threshold

    def viewing(self, view: View) -> Self:
        return replace(self, card=self.card.viewing(view))

    def stream(self, pictures: Iterable[Picture], floor: float = SCORE_FLOOR) -> Iterator[tuple[int, Detections]]:
        """Each picture's place and boxes. Pictures of one shape come in their order."""
        return detect(self.engine, self.card, letterboxed(pictures, self.card, self.engine.intake), floor)

    def detect(self, picture: PathLike | np.ndarray, confidence: float | None = None) -> Detections:
        """The `xywh`, `label` and `score` of the contacts in an image file, or in (H, W, 3) RGB bytes."""
        if not isinstance(picture, np.ndarray):
            picture = Path(picture)
        elif picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise InputError(f"A picture is (height, width, 3) bytes, not {picture.shape} of {picture.dtype}.")
        [(_, found)] = self.stream([picture], self.threshold if confidence is None else confidence)
        return found

    def write(self, files: Sequence[Path], references: list[Reference], out: Path) -> None:
        """COCO results in which `references` name the files."""
        found = tracked("Predicting", (own for _, own in self.stream(files)), len(files))
        write_coco_results(out, found, references, self.categories)


def open_model(path: Path, device: str | None = None, precision: str = "auto", code: Path | None = None) -> Model:
    if path.suffix.lower() == ".onnx":
        require("onnx")
        from seatrial.inference.onnx_engine import open_onnx

        return Model(*open_onnx(path))
    require("train")
    from seatrial.inference.torch_engine import open_torch

    return Model(*open_torch(path, device, precision, code))
