"""The version of everything that seatrial stores: weights, checkpoints, run folders and study folders."""

from pathlib import Path

import msgspec

from seatrial.files import read_bytes, read_record
from seatrial.messages import InputError, note

FORMAT = 1


class _Versioned(msgspec.Struct):
    format: int = FORMAT


def check_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise InputError(f"{path}: this has format {version}, from a newer seatrial. Upgrade to open it.")


def read_versioned[Kind](path: Path, kind: type[Kind]) -> Kind:
    check_format(path, read_record(path, _Versioned).format)
    return read_record(path, kind)


def read_if_whole[Kind](path: Path, kind: type[Kind], consequence: str) -> Kind | None:
    """For a file that can be made again. None if it is missing, or damaged, of which the user is told."""
    if not path.is_file():
        return None
    content = read_bytes(path)
    try:
        check_format(path, msgspec.json.decode(content, type=_Versioned).format)
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        note(f"{path} is damaged, so {consequence}.")
        return None
