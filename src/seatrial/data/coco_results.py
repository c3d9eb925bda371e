"""COCO results files: a JSON list of detections."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from seatrial.data.detections import Detections, Predictions, Reference
from seatrial.data.json_input import decode, read_json
from seatrial.files import replacing
from seatrial.messages import InputError


class _Result(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    score: float
    file_name: str | None = None
    category_name: str | None = None


def _numbered(keys: list[tuple]) -> tuple[list[Reference], np.ndarray]:
    number = {key: i for i, key in enumerate(dict.fromkeys(keys))}
    return [Reference(*key) for key in number], np.fromiter(map(number.__getitem__, keys), np.int32, len(keys))


def read_coco_results(path: Path) -> Predictions:
    data = read_json(path)
    if data.lstrip()[:1] == b"{":
        raise InputError(f"{path}: predictions are a JSON list of detections, but this is an object, like the truth.")
    results: list[_Result] = decode(path, data, list[_Result])
    images, image = _numbered([(one.image_id, one.file_name) for one in results])
    categories, label = _numbered([(one.category_id, one.category_name) for one in results])
    xywh = np.fromiter(chain.from_iterable([one.bbox for one in results]), float, 4 * len(results))
    found = Detections.of(image, label, xywh, [one.score for one in results])
    broken = ~np.isfinite(found.score) | ~np.isfinite(found.xywh).all(1) | (found.xywh[:, 2:] < 0).any(1)
    if broken.any():
        first = int(broken.argmax())
        raise InputError(
            f"{path}: record {first + 1}: bbox {found.xywh[first].tolist()} with score {found.score[first]} "
            "is not finite or has a negative side. COCO boxes are x, y, width, height."
        )
    return Predictions(str(path), images, categories, found)


def write_coco_results(
    path: Path, batches: Iterable[Detections], images: list[Reference], categories: list[Reference]
) -> int:
    """Write detections as they come, and return their number."""
    written = 0
    with replacing(path) as file:
        file.write(b"[")
        for batch in batches:
            columns = (batch.image, batch.label, batch.xywh, batch.score)
            for row, label, box, score in zip(*(column.tolist() for column in columns), strict=True):
                (image_id, file_name), (category_id, name) = images[row], categories[label]
                assert image_id is not None and category_id is not None
                result = _Result(image_id, category_id, box, score, file_name, name)
                file.write((b",\n" if written else b"\n") + msgspec.json.encode(result))
                written += 1
        file.write(b"\n]\n")
    return written
