"""Lines of numbers in plain text files."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from seatrial.files import read_text

_SEPARATORS = re.compile(r"[,;\s]+")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


def rows_of(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is neither blank nor a comment."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.partition("#")[0]
        if "," in line or ";" in line:
            # Where other marks separate the fields and no point is in sight, a comma is a decimal point.
            if "." not in line and len(line.replace(";", " ").split()) > 1 and not re.search(r",\s|,\d+,", line):
                line = _DECIMAL_COMMA.sub(".", line)
            line = _SEPARATORS.sub(" ", line)
        if fields := line.split():
            yield number, fields


def numbers(fields: list[str]) -> list[float]:
    """Raises ValueError, with the cause as its message, unless every field is a finite number."""
    values = []
    for field in fields:
        try:
            values.append(float(field))
        except ValueError:
            raise ValueError(f"{field[:40]!r} is not a number.") from None
        if not math.isfinite(values[-1]):
            raise ValueError(f"{field!r} is not a finite number.")
    return values
