"""The cells of a CSV file as spreadsheets write them, and as they can safely be written for spreadsheets."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from seatrial.data.formats.text_rows import is_number, parse_numbers
from seatrial.files import atomic_writer
from seatrial.messages import InputError

Line = tuple[int, list[str]]
"""A line's number and its cells."""

BLANK = ("", "na", "n/a", "nan", "null", "none", "-")
DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")


def holds_data(cells: list[str]) -> bool:
    """Whether a row is neither empty nor a comment."""
    return any(cells) and not cells[0].startswith(("# ", "```"))


def split_lines(path: Path, text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if holds_data(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: not valid CSV ({error}).") from None


def find_header[Header](
    path: Path, text: str, parse: Callable[[list[str]], Header | None]
) -> tuple[Header, str, Line] | None:
    """The header, the delimiter under which it shows, and its line. Title rows may stand above it."""
    for delimiter in DELIMITERS:
        for line in islice(split_lines(path, text, delimiter), _MAX_TITLE_ROWS):
            header = parse(line[1])
            if header:
                return header, delimiter, line
    return None


def list_lines_below(path: Path, text: str, delimiter: str, header_line: Line) -> list[Line]:
    """Files that were joined repeat their header, which is left out."""
    header_number, header_cells = header_line
    lines = split_lines(path, text, delimiter)
    return [(number, cells) for number, cells in lines if number > header_number and cells != header_cells]


def under_header[Header](
    path: Path, text: str, parse: Callable[[list[str]], Header | None]
) -> tuple[Header, list[Line]] | None:
    """The first line that `parse` takes for a header, and the lines below it."""
    located = find_header(path, text, parse)
    if located is None:
        return None
    header, delimiter, header_line = located
    return header, list_lines_below(path, text, delimiter, header_line)


def find_decimal_mark(cells: Iterable[str]) -> str | None:
    """From the first number that shows it, which `1,234` does not."""
    for cell in cells:
        if ("," in cell or "." in cell) and not _MAYBE_THOUSANDS.fullmatch(cell):
            last_mark = max(".,", key=cell.rfind)
            other_mark = "," if last_mark == "." else "."
            return last_mark if cell.count(last_mark) == 1 else other_mark
    return None


def decimal_mark(path: Path, cells: list[tuple[int, str]]) -> str:
    """The file's one decimal mark, given its numbers with their lines."""
    mark = find_decimal_mark(cell for _, cell in cells)
    if mark:
        return mark
    for line, cell in cells:
        if "," in cell:
            raise InputError(
                f"{path}:{line}: {cell!r} could hold a decimal comma or a thousands mark. Write it with a point."
            )
    return "."


def number_in(cell: str, mark: str) -> float:
    """Raises ValueError unless the cell is a finite number. `mark` is the decimal mark."""
    text = cell
    if not cell.isdecimal():
        grouping = "," if mark == "." else "."
        text = re.sub(rf"(?<=\d)[{grouping}\s'\u2019](?=\d{{3}}(?!\d))", "", text)
        text = text.replace(mark, ".").replace("\u2212", "-")
    [value] = parse_numbers([text.removesuffix("%")])
    return value / 100 if text.endswith("%") else value


def escape_formula(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip("'").startswith(_FORMULA_STARTS) and not is_number(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and text.lstrip("'").startswith(_FORMULA_STARTS) else text


@contextmanager
def csv_writer(path: Path) -> Iterator[Callable[[Iterable[object]], object]]:
    """Yield a function that writes one row. Text stays text."""
    with atomic_writer(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file))
        yield lambda row: writer.writerow([escape_formula(cell) if isinstance(cell, str) else cell for cell in row])
