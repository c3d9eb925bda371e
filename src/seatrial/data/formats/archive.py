"""Zip files, such as Roboflow's exports. They are unpacked into a folder that goes when the process ends."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from seatrial.messages import InputError

MAX_UNPACKED_BYTES = 64 << 30
MAX_MEMBERS = 2_000_000
MAX_RATIO = 200
"""Past a gigabyte. Pictures hardly compress, and labels about tenfold."""


def _check(path: Path, members: list[zipfile.ZipInfo]) -> None:
    size = sum(member.file_size for member in members)
    allowed = min(MAX_UNPACKED_BYTES, max(MAX_RATIO * path.stat().st_size, 1 << 30))
    if size > allowed or len(members) > MAX_MEMBERS:
        raise InputError(
            f"{path}: {len(members):,} files of {size >> 20:,} MB are past the limits of {MAX_MEMBERS:,} files and "
            f"{allowed >> 20:,} MB for this zip. If you trust it, unpack it and name the folder."
        )
    for member in members:
        name = PureWindowsPath(member.filename)
        if name.anchor or ".." in name.parts:
            raise InputError(f"{path}: the member {member.filename!r} points outside the zip.")
        member.filename = member.filename.replace("\\", "/")


def unpack(path: Path) -> Path:
    """The folder that holds the zip's content, below any folder that only wraps it."""
    scratch = tempfile.mkdtemp(prefix="seatrial-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    folder = Path(scratch, path.name)
    folder.mkdir()
    try:
        with zipfile.ZipFile(path) as archive:
            _check(path, archive.infolist())
            archive.extractall(folder, archive.infolist())
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: cannot unpack this zip ({error}).") from None
    return folder
