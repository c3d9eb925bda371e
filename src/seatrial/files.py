"""Reading users' files within a size limit, and writing ours atomically."""

import errno
import glob
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec

from seatrial.messages import InputError, note

PathLike = str | os.PathLike[str]

DRAWINGS_MARK = ".seatrial-drawings"
"""A file in a folder of drawings, so that they are never read as part of the data around them."""

MAX_TEXT_BYTES = 4 << 30
MAX_LABEL_BYTES = 64 << 20
MAX_SETTINGS_BYTES = 4 << 20

_SYSTEM_FOLDERS = ("__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN", "@eaDir")
_RETRY_SECONDS = (0.05, 0.2, 0.75)


def check_size(path: Path, limit: int = MAX_TEXT_BYTES) -> int:
    """The file's size in bytes."""
    size = path.stat().st_size
    if size > limit:
        megabytes = math.ceil(size / 2**20)
        raise InputError(f"{path}: {megabytes:,} MB is past the limit of {limit >> 20:,} MB for such a file.")
    return size


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        check_size(path, limit)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    data = read_bytes(path, limit)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def read_record[Kind](path: Path, kind: type[Kind]) -> Kind:
    """Read a JSON file that seatrial wrote."""
    try:
        return msgspec.json.decode(read_bytes(path), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: the file is damaged ({error}).") from None


@contextmanager
def blame_full_disk_on(path: Path) -> Iterator[None]:
    """The system's error names no file when a write fails, and the source when a copy does."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def _replace_patiently(draft: Path, path: Path) -> None:
    """On Windows a file cannot be replaced while a virus scanner or a viewer has it open."""
    for seconds in _RETRY_SECONDS:
        try:
            draft.replace(path)
            return
        except PermissionError:
            time.sleep(seconds)
    draft.replace(path)


@contextmanager
def atomic_writer(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only when the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.partial")
    try:
        with blame_full_disk_on(path), draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace_patiently(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, content: bytes | str) -> None:
    with atomic_writer(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_record(path: Path, value: Any) -> None:
    write(path, msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")


def is_hidden(name: str) -> bool:
    """Whether a file or a folder is the system's own."""
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _refuse_unreadable(error: OSError) -> None:
    raise InputError(
        f"{error.filename}: cannot read this folder ({error.strerror}). Give yourself access, or move it away."
    )


def find_files(folder: Path, suffixes: tuple[str, ...] = ("",)) -> list[Path]:
    """The files below a folder, or those with these endings, sorted. Links are followed, and hidden names skipped."""
    files: list[str] = []
    first_visits: dict[str, str] = {}
    for parent, folders, names in os.walk(folder, onerror=_refuse_unreadable, followlinks=True):
        first_visit = first_visits.setdefault(os.path.realpath(parent), parent)
        if first_visit != parent:
            note(f"{parent} is the same folder as {first_visit}, so it is read only under that name.")
            folders.clear()
            continue
        if DRAWINGS_MARK in names and Path(parent) != folder:
            note(f"{parent} holds seatrial's drawings of boxes, so it is not read.")
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        files += (f"{parent}/{name}" for name in names if name.lower().endswith(suffixes) and not is_hidden(name))
    return [Path(name) for name in sorted(files)]


def absolute(path: PathLike) -> Path:
    """Links are left as they are: the labels of a linked image lie by the link, not by its target."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def expand_glob(pattern: Path, home: Path = Path()) -> list[Path]:
    """The file that `pattern` names, or else the files that it matches as a glob, from `home`."""
    pattern = pattern.expanduser()
    if (home / pattern).exists():
        return [home / pattern]
    names = sorted(glob.glob(str(pattern), root_dir=home, recursive=True))  # noqa: PTH207
    if not names:
        raise InputError(f"{home / pattern}: no file has this name or matches this pattern.")
    return [home / name for name in names]


def resolve_relative(home: Path, name: str) -> Path:
    """A path as typed in a file that lies in `home`, on any system."""
    return home / Path(name.replace("\\", "/")).expanduser()


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
