"""DOTA's oriented boxes, and the results files of the DOTA and Pascal VOC challenges."""

import re
from pathlib import Path

from seatrial.data.formats.named_rows import Listed, NamedRows, Row
from seatrial.data.formats.text_rows import is_number, numbers, rows_of

RESULTS_NAME = re.compile(r"(?:task[12]|comp\d_det_[a-z]+)_(.+)", re.IGNORECASE)
_HEADER = ("imagesource", "gsd", "acquisition")


def looks_like_dota(fields: list[str]) -> bool:
    """Of a file's first line."""
    return fields[0].lower().startswith(_HEADER) or (
        len(fields) > 8 and all(map(is_number, fields[:8])) and not is_number(fields[8])
    )


def read_dota(source: Path, files: list[Path], root: Path, scored: bool = False) -> NamedRows:
    """A line holds four corners, the class and the `difficult` flag, or with `scored` the score."""
    table = NamedRows(source)
    for file in files:
        image = file.relative_to(root).with_suffix("").as_posix()
        table.images[image] = Listed(file)
        for line, fields in rows_of(file):
            if fields[0].lower().startswith(_HEADER):
                continue
            try:
                last = numbers([fields.pop()])[0] if len(fields) > 9 and is_number(fields[-1]) else None
                if len(fields) < 9:
                    raise ValueError("expected the 8 coordinates of four corners, and then a class.")
                row = Row(image, " ".join(fields[8:]), numbers(fields[:8]), line)
                table.add(file, row._replace(score=last) if scored else row._replace(difficult=bool(last)))
            except ValueError as error:
                table.fault(file, line, error)
    return table


def read_results_by_class(source: Path, files: list[Path]) -> NamedRows:
    """One file a class. A line holds an image, a score, and two or four corners."""
    table = NamedRows(source)
    for file in files:
        name = RESULTS_NAME.sub(r"\1", file.stem)
        for line, fields in rows_of(file):
            try:
                if len(fields) not in (6, 10):
                    raise ValueError(f"expected an image, a score and 4 or 8 coordinates, not {len(fields)} fields.")
                score, *shape = numbers(fields[1:])
                if len(shape) == 4:
                    shape[2:] = shape[2] - shape[0], shape[3] - shape[1]
                table.add(file, Row(fields[0], name, shape, line, score))
            except ValueError as error:
                table.fault(file, line, error)
    return table
