"""The version of everything that seatrial stores: weights, checkpoints, run folders and study folders."""

from pathlib import Path
from typing import TypeVar

import msgspec

from seatrial.files import read_record
from seatrial.messages import InputError

FORMAT = 1

Kind = TypeVar("Kind")


class _Versioned(msgspec.Struct):
    format: int


def check_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise InputError(f"{path}: this has format {version}, from a newer seatrial. Upgrade to open it.")


def read_versioned(path: Path, kind: type[Kind]) -> Kind:
    check_format(path, read_record(path, _Versioned).format)
    return read_record(path, kind)
