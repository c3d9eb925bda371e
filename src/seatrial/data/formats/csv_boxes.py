"""Boxes as the rows of a CSV file."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from seatrial.data.columns import rows_by
from seatrial.data.dataset import Dataset, split_named
from seatrial.data.detections import Detections
from seatrial.data.formats.csv_columns import WITHOUT_NAMES, Header, header_of
from seatrial.data.formats.hints import Hints
from seatrial.data.formats.named_rows import Listed, NamedRows, Row
from seatrial.data.formats.text_rows import flag, is_number, numbers, text_of
from seatrial.files import write
from seatrial.geometry.boxes import xywh_to_xyxy
from seatrial.geometry.oriented import corners_of
from seatrial.messages import InputError, note

Line = tuple[int, list[str]]

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_BLANK = ("", "na", "n/a", "nan", "null", "none", "-")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")


def _lines(path: Path, text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]) and not cells[0].startswith("# "):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: not valid CSV ({error}).") from None


def _table(path: Path) -> tuple[Header, list[Line]]:
    """The delimiter is the one under which a header shows. Title rows may stand above it."""
    text = text_of(path)
    for delimiter in ",;\t|":
        lines = _lines(path, text, delimiter)
        for _, cells in islice(lines, 20):
            if header := header_of(cells):
                return header, [line for line in lines if line[1] != cells]
    for delimiter in ",;\t":
        lines = _lines(path, text, delimiter)
        first = next(lines, (0, []))
        if len(first[1]) in (6, 7) and all(map(is_number, first[1][1:5])) and not is_number(first[1][5]):
            note(f"{path}: there is no header, so the columns are read as image, xmin, ymin, xmax, ymax, class, score.")
            return WITHOUT_NAMES, [first, *lines]
    raise InputError(
        f"{path}:1: no header names an image and a box. Use columns such as `image, class, xmin, ymin, xmax, ymax`, "
        "and `score` for predictions."
    )


def _decimal_mark(path: Path, cells: list[tuple[int, str]]) -> str:
    """The file's one decimal mark, from the first number that shows it."""
    marked = [(line, cell) for line, cell in cells if "," in cell or "." in cell]
    for _, cell in marked:
        if not _GROUPED.fullmatch(cell):
            mark = max(".,", key=cell.rfind)
            return mark if cell.count(mark) == 1 else ".,".replace(mark, "")
    for line, cell in marked:
        if "," in cell:
            raise InputError(
                f"{path}:{line}: {cell!r} could hold a decimal comma or a thousands mark. Write it with a point."
            )
    return "."


def _number(cell: str, mark: str) -> float:
    grouping = "," if mark == "." else "."
    text = re.sub(rf"(?<=\d)[{grouping}\s'\u2019](?=\d{{3}}(?!\d))", "", cell) if not cell.isdecimal() else cell
    text = text.replace(mark, ".").replace("\u2212", "-")
    return numbers([text.removesuffix("%")])[0] / (100 if text.endswith("%") else 1)


def _shape(layout: str, values: list[float], angle: float | None) -> list[float]:
    if layout == "corners":
        return values
    x, y, width, height = values
    if layout == "xyxy":
        width, height = width - x, height - y
    elif layout == "cxcywh":
        x, y = x - width / 2, y - height / 2
    if angle is None or min(width, height) < 0:
        return [x, y, width, height]
    return corners_of(np.array([[x + width / 2, y + height / 2, width, height]]), angle)[0].tolist()


def read_csv(source: Path, files: dict[str, Path], hints: Hints) -> NamedRows:
    """`files` has one file for each split; the split "" stands for a file that is not one split."""
    table = NamedRows(source)
    for split, path in files.items():
        _read_into(table, path, split, hints)
    coordinates = [abs(value) for row in table.rows for value in row.shape]
    table.relative = 0 < max(coordinates, default=0) <= 1.5
    return table


def _read_into(table: NamedRows, path: Path, split: str, hints: Hints) -> None:
    (layout, shape, place), lines = _table(path)
    factor = hints.angle_factor(path) if "angle" in place and layout != "corners" else None
    if factor and layout == "xywh":
        raise InputError(
            f"{path}: with an angle, x and y could be a corner or the centre. Call them cx, cy or left, top."
        )
    numeric = [*shape, *(place[role] for role in ("score", "angle") if role in place)]
    mark = _decimal_mark(path, [(line, cells[c]) for line, cells in lines for c in numeric if c < len(cells)])
    width = max(*shape, *place.values()) + 1
    for line, cells in lines:
        cells += [""] * (width - len(cells))
        own = {role: _unescaped(cells[column]) for role, column in place.items()}
        image = own["image"].replace("\\", "/")
        try:
            if not image:
                raise ValueError("the row names no image.")
            if image not in table.images:
                size = [_number(own.get(role) or "0", mark) for role in ("image_width", "image_height")]
                table.images[image] = Listed(path, (size[0], size[1]), split or split_named(own.get("split", "")))
            elif table.images[image].label_file != path:
                raise ValueError(f"{image} is also in {table.images[image].label_file}.")
            if all(cells[column].lower() in _BLANK for column in shape) and not own.get("score", "").strip("-"):
                continue  # an image without boxes
            if not own.get("class", "object"):
                raise ValueError("the row has a box but no class.")
            angle = _number(own["angle"], mark) * factor if factor else None
            row = Row(
                image,
                re.sub(r"^(\d+)[.,]0+$", r"\1", own.get("class", "object")),
                _shape(layout, [_number(cells[column], mark) for column in shape], angle),
                line,
                _number(own["score"], mark) if own.get("score") else None,
                flag(own.get("difficult", "")),
                flag(own.get("crowd", "")),
            )
            table.add(path, row)
        except ValueError as error:
            table.fault(path, line, error)


def _escaped(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip("'").startswith(_FORMULA) else text


def _unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and text.lstrip("'").startswith(_FORMULA) else text


def write_csv(dataset: Dataset, path: Path, found: Detections | None = None) -> None:
    """The true boxes, with a row for each empty image, or else the detections."""
    images, boxes = dataset.images, dataset.boxes if found is None else found
    turned = boxes.corners.size > 0
    shape_names = [f"{axis}{n}" for n in "1234" for axis in "xy"] if turned else ["xmin", "ymin", "xmax", "ymax"]
    shapes = (boxes.corners if turned else xywh_to_xyxy(boxes.xywh)).tolist()
    more = (
        {"difficult": dataset.boxes.difficult * 1, "iscrowd": dataset.boxes.crowd * 1}
        if found is None
        else {"score": found.score}
    )
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["image", "image_width", "image_height", "split", "class", *shape_names, *more])
    for row, own in enumerate(rows_by(boxes.image, len(images))):
        start = [_escaped(images.path[row]), *images.size[row].tolist(), images.split[row]]
        for i in own:
            values = chain(shapes[i], (column[i] for column in more.values()))
            writer.writerow([*start, _escaped(dataset.classes.names[boxes.label[i]]), *(f"{v:.15g}" for v in values)])
        if found is None and not len(own):
            writer.writerow(start + [""] * (1 + len(shape_names) + len(more)))
    write(path, text.getvalue())
