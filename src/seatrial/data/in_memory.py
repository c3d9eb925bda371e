"""Labels and predictions that a program holds: lists of dicts, COCO dicts, arrays and data frames.

They are read as the files that they stand for, so every check of those readers applies to them too.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, runtime_checkable

import msgspec
import numpy as np

from seatrial.data.formats.csv_cells import csv_writer
from seatrial.messages import InputError


@runtime_checkable
class Frame(Protocol):
    """What the data frames of pandas and polars have in common."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, column: Any, /) -> Any: ...


InMemory = Sequence[Mapping[str, Any]] | Mapping[str, Any] | np.ndarray | Frame

_ARRAY_COLUMNS = "image id, left, top, width, height, score and category id"


def is_in_memory(value: object) -> bool:
    """A list of COCO dicts, or of anything but records, is several runs and not one."""
    if isinstance(value, list | tuple):
        return not value or (isinstance(value[0], Mapping) and "annotations" not in value[0])
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fiu"
    return isinstance(value, Mapping | Frame)


def _to_builtin(value: Any) -> Any:
    """NumPy's and PyTorch's numbers and arrays, polars' series, and paths."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "to_list"):
        return value.to_list()
    raise TypeError(f"a value of the type {type(value).__name__} is neither a number nor text")


def _list_records(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        if value.size and (value.ndim != 2 or value.shape[1] != 7):
            raise TypeError(f"an array needs a row for each box with its {_ARRAY_COLUMNS}, not the shape {value.shape}")
        return [
            {"image_id": row[0], "bbox": row[1:5], "score": row[5], "category_id": row[6]} for row in value.tolist()
        ]
    if isinstance(value, list | tuple):
        return list(value)
    if not isinstance(value, Mapping | Frame):
        raise TypeError(
            f"expected a path, a list of dicts, a dict, an array or a data frame, not {type(value).__name__}"
        )
    names = list(value if isinstance(value, Mapping) else value.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*(value[name] for name in names), strict=True)]


def _write_file(value: Any, folder: Path) -> Path:
    is_coco = isinstance(value, Mapping) and "annotations" in value
    content = msgspec.to_builtins(value if is_coco else _list_records(value), enc_hook=_to_builtin)
    if is_coco or not content or "bbox" in content[0]:
        file = folder / "given.json"
        file.write_bytes(msgspec.json.encode(content))
        return file
    file = folder / "given.csv"
    header = list(dict.fromkeys(key for record in content for key in record))
    with csv_writer(file) as write_row:
        write_row(header)
        for record in content:
            write_row(map(record.get, header))
    return file


def read_as_file[Result](value: InMemory, name: str, read: Callable[[Path], Result]) -> Result:
    """Messages call the value by `name`."""
    with TemporaryDirectory() as scratch:
        # Readers look for pictures beside their file and one folder up. Both are empty.
        folder = Path(scratch) / "given"
        folder.mkdir()
        try:
            file = _write_file(value, folder)
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{name}: {error}.") from None
        try:
            return read(file)
        except InputError as error:
            raise InputError(str(error).replace(str(file), name)) from None
