"""Safetensors files with a JSON record of ours. They hold no code, so reading one runs none.

Such a file is 8 bytes that give the length of a JSON table, that table, and then the tensors' bytes. Our record,
the format's version and a checksum lie in the table's metadata.
"""

import io
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from seatrial.files import atomic_writer
from seatrial.messages import InputError
from seatrial.store.format import FORMAT, check_format

_METADATA = "__metadata__"
_HEADER_KEY = "seatrial"
_FORMAT_KEY = "seatrial_format"
_CHECKSUM_KEY = "seatrial_crc32"


class DamagedFileError(InputError):
    """Whoever can make the file again may catch this and do so."""


def _encode_table(table: dict[str, Any]) -> bytes:
    """With sorted keys. safetensors orders the metadata at random, which would give equal weights different hashes."""
    text = msgspec.json.encode(table, order="sorted")
    return text + b" " * (-len(text) % 8)  # the tensors start at a multiple of 8


def _read_table(file: IO[bytes]) -> bytes:
    """It leaves the file at the tensors' first byte."""
    return file.read(int.from_bytes(file.read(8), "little"))


def _compute_checksum(header_json: str, file: IO[bytes]) -> str:
    """Of our record and of the rest of the file."""
    checksum = zlib.crc32(header_json.encode())
    while chunk := file.read(1 << 20):
        checksum = zlib.crc32(chunk, checksum)
    return f"{checksum:08x}"


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray], header: object) -> None:
    """Equal tensors and headers give equal bytes."""
    from safetensors.numpy import save

    content = save({name: np.asarray(value, order="C") for name, value in tensors.items()})
    saved = io.BytesIO(content)
    table = msgspec.json.decode(_read_table(saved))
    tensor_bytes = memoryview(content)[saved.tell() :]
    header_json = msgspec.json.encode(header).decode()
    table[_METADATA] = {
        _HEADER_KEY: header_json,
        _FORMAT_KEY: str(FORMAT),
        _CHECKSUM_KEY: _compute_checksum(header_json, saved),
    }
    encoded_table = _encode_table(table)
    with atomic_writer(path) as file:
        file.writelines([len(encoded_table).to_bytes(8, "little"), encoded_table, tensor_bytes])


def verify_checksum(path: Path) -> None:
    """Of a file that safetensors can open. One without a checksum passes."""
    with path.open("rb") as file:
        encoded_table = _read_table(file)
        table = msgspec.json.decode(encoded_table)
        metadata = table.get(_METADATA) or {}
        # A table in another order means that some other tool saved the file again, as when weights are averaged.
        if _CHECKSUM_KEY not in metadata or encoded_table != _encode_table(table):
            return
        if metadata[_CHECKSUM_KEY] != _compute_checksum(metadata.get(_HEADER_KEY, ""), file):
            raise DamagedFileError(
                f"{path}: the file is damaged: it no longer matches its checksum. Copy it again from its source."
            )


def read_tensors[Header](path: Path, header_type: type[Header]) -> tuple[dict[str, np.ndarray], Header]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            check_format(path, int(metadata[_FORMAT_KEY]))
            verify_checksum(path)
            header = msgspec.json.decode(metadata[_HEADER_KEY], type=header_type)
            return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
    except OSError as error:
        raise InputError(f"{path}: cannot read this file ({error}).") from None
    except (SafetensorError, KeyError, ValueError, TypeError, msgspec.DecodeError) as error:
        raise DamagedFileError(f"{path}: not a file that seatrial saved, or a damaged one ({error}).") from None
