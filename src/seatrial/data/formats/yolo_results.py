"""YOLO prediction files: label files with a confidence on each line."""

from pathlib import Path

import numpy as np

from seatrial.data.detections import Predictions
from seatrial.data.formats.hints import Hints
from seatrial.data.formats.named_rows import NamedRows, Row
from seatrial.data.formats.text_rows import numbers, rows_of
from seatrial.data.formats.yolo import class_of, names_near, shape_of
from seatrial.messages import InputError, note

_SLACK = 0.01


def _confidence_is_second(source: Path, lines: list[list[float]], hints: Hints) -> bool:
    """Decided once for the folder, from the lines that hold an upright box."""
    if hints.confidence_column or not lines:
        return hints.confidence_column == "second"
    values = np.array(lines)

    def outside(boxes_cxcywh: np.ndarray) -> int:
        return int((np.abs(boxes_cxcywh[:, :2] - 0.5) + boxes_cxcywh[:, 2:] / 2 > 0.5 + _SLACK).any(1).sum())

    strays = {"second": outside(values[:, 2:6]), "last": outside(values[:, 1:5])}
    place = min(strays, key=strays.__getitem__)
    # Some tools do not clip their boxes, so a few may reach outside under the right order too.
    if 5 * strays[place] >= max(strays.values()):
        raise InputError(
            f"{source}: the boxes fit the image about as well with the confidence second as with it last. "
            "Pass --confidence-column last (Ultralytics) or --confidence-column second."
        )
    note(
        f"{source}: the confidence is read as the {place} number of each line, since that keeps the boxes in the image."
    )
    return place == "second"


def read_yolo_results(source: Path, files: list[Path], root: Path, hints: Hints) -> Predictions:
    table, lines = NamedRows(source, relative=True), []
    for file in files:
        image = file.relative_to(root).with_suffix("").as_posix()
        for line, fields in rows_of(file):
            try:
                values = numbers(fields)
                if len(values) % 2 or len(values) < 6:
                    raise ValueError(
                        f"{len(values)} numbers are not a class, a box and a confidence. AP needs scores to rank by: "
                        "with Ultralytics, predict with save_txt=True save_conf=True conf=0.001."
                    )
                shape_of(values[2:-1] + values[2:3])  # refuses pixels, wherever the confidence stands
            except ValueError as error:
                raise InputError(f"{file}:{line}: {error}") from None
            lines.append((file, image, line, values))
    second = _confidence_is_second(source, [values for *_, values in lines if len(values) == 6], hints)
    for file, image, line, (first, *values) in lines:
        score = values.pop(0 if second else -1)
        try:
            table.add(file, Row(image, str(class_of(first)), shape_of(values), line, score))
        except ValueError as error:
            table.fault(file, line, error)
    return table.as_predictions(names_near([root]))
