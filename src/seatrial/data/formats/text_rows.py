"""Lines of numbers in plain text files."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

from seatrial.data.dataset import check_box_count
from seatrial.files import read_text

_SPELLED = re.compile(r"(-?\d+(?:[.,\s]\d{3})*)[.,](\d+)")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


def text_of(path: Path) -> str:
    """The text of a file that holds a box on each line."""
    text = read_text(path)
    check_box_count(path, text.count("\n"))
    return text


def _ungrouped(cell: str) -> str:
    if not (number := _SPELLED.fullmatch(cell)):
        return cell
    return re.sub(r"[.,\s]", "", number[1]) + f".{number[2]}"


def _fields(line: str) -> list[str]:
    line = line.partition("#")[0]
    if line.startswith(("```", "sep=")):
        return []
    if any(mark in line for mark in ('"', ";", ",,")):
        # A spreadsheet wrote this, so a cell is one field even if it is empty or its digits are grouped.
        cells = next(
            csv.reader([line.rstrip(",; \t")], delimiter=";" if ";" in line else ",", skipinitialspace=True), []
        )
        if len(cells) > 4:
            return [_ungrouped(cell.strip()) for cell in cells]
    line = line.replace('"', " ")
    if "," in line or ";" in line:
        # Where other marks separate the fields and no point is in sight, a comma is a decimal point.
        if "." not in line and len(line.replace(";", " ").split()) > 1 and not re.search(r",\s|,\d+,", line):
            line = _DECIMAL_COMMA.sub(".", line)
        line = line.replace(",", " ").replace(";", " ")
    return line.split()


def rows_of(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is neither blank nor a comment."""
    for number, line in enumerate(text_of(path).splitlines(), 1):
        if fields := _fields(line):
            yield number, fields


def first_row(path: Path) -> list[str]:
    """Enough to tell the format. It is empty if the file starts with nothing."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return next(filter(None, map(_fields, file.read(4096).splitlines())), [])


def is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def numbers(fields: list[str]) -> list[float]:
    """Raises ValueError, with the cause as its message, unless every field is a finite number."""
    try:
        values = list(map(float, fields))
    except ValueError:
        raise ValueError(f"{next(f for f in fields if not is_number(f))[:40]!r} is not a number.") from None
    if not math.isfinite(sum(values)):
        raise ValueError(f"{max(fields, key=lambda field: not math.isfinite(float(field)))!r} is not a finite number.")
    return values


def flag(text: str) -> bool:
    """Raises ValueError unless the text says yes or no."""
    if is_number(text):
        return numbers([text])[0] != 0
    if text.lower() not in ("true", "yes", "y", "t", "false", "no", "n", "f", "unspecified", ""):
        raise ValueError(f"{text[:40]!r} is neither 0 nor 1.")
    return text.lower().startswith(("t", "y"))
