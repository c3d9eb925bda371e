import time
from pathlib import Path

from seatrial.data.dataset import Dataset
from seatrial.data.detections import Reference
from seatrial.data.images import SUFFIXES
from seatrial.data.loading import Data, load_sound
from seatrial.files import PathLike, absolute, find_files
from seatrial.messages import InputError, collected_notes
from seatrial.records import Record
from seatrial.store.runs import RunFolder
from seatrial.training.runs import references_to, require_torch


class Prediction(Record):
    out: str
    images: int
    detections: int
    seconds: float
    notes: list[str]


def _pictures(images: Data, split: str | None) -> tuple[list[Path], list[Reference]]:
    if not isinstance(images, Dataset) and not split:
        path = Path(images).expanduser()
        if path.is_file() and path.suffix.lower() in SUFFIXES:
            return [path], [Reference(path.name)]
        if path.is_dir():
            if not (files := find_files(absolute(path), SUFFIXES)):
                raise InputError(f"{path}: there are no images in this folder.")
            # The folder's own name tells test/0001.jpg from train/0001.jpg when the file is scored.
            return files, [
                Reference(
                    file.relative_to(absolute(path)).as_posix(), file.relative_to(absolute(path).parent).as_posix()
                )
                for file in files
            ]
    dataset = load_sound(images)
    dataset = dataset.take(dataset.in_split(split)) if split else dataset
    return dataset.pictures(), references_to(dataset)


def predict(
    weights: PathLike,
    images: Data,
    out: PathLike,
    *,
    split: str | None = None,
    confidence: float | None = None,
    device: str | None = None,
) -> Prediction:
    """Write COCO results for an image, a folder or a data set. `weights` is a run folder or a weights file."""
    started, file, target = time.monotonic(), Path(weights).expanduser(), Path(out).expanduser()
    file = RunFolder(file).weights if file.is_dir() else file
    if not file.is_file():
        raise InputError(f"{file}: there are no such weights. Name a finished run's folder or its weights file.")
    if target.suffix.lower() != ".json" or target.is_dir():
        raise InputError(f"{target}: --out must name a .json file.")
    if target.is_file() and not _holds_a_list(target):
        raise InputError(f"{target}: this file holds something other than predictions. Choose another --out.")
    require_torch()
    from seatrial.inference.predicting import predict_to_file

    with collected_notes() as notes:
        files, references = _pictures(images, split)
        detections = predict_to_file(file, files, references, target, device, confidence)
    return Prediction(str(target), len(files), detections, time.monotonic() - started, notes)


def _holds_a_list(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(64).lstrip()[:1] in (b"[", b"")
