import os
from pathlib import Path
from typing import Unpack

from seatrial.api.audit import audit
from seatrial.data.loading import LoadOptions, load_sound
from seatrial.files import PathLike, absolute, write
from seatrial.messages import InputError
from seatrial.records import Record
from seatrial.study.proposing import proposal


class Proposal(Record):
    out: str
    text: str


def _from(folder: Path, path: PathLike) -> str:
    target = absolute(path)
    return Path(os.path.relpath(target, folder) if target.anchor == folder.anchor else target).as_posix()


def init(
    data: PathLike,
    out: PathLike = "study.toml",
    *,
    group: str | None = None,
    group_by: str | None = None,
    **options: Unpack[LoadOptions],
) -> Proposal:
    """Look at a data set and write a commented study file for it."""
    if (target := Path(out).expanduser()).exists():
        raise InputError(f"{target}: this exists already. Choose another --out.")
    dataset, home = load_sound(data, **options), target.resolve().parent
    dataset.pictures()
    if not len(dataset.boxes):
        raise InputError(f"{dataset.source}: there are no boxes to learn from.")
    paths = {key: _from(home, path) for key, path in (("data", data), ("images", options.get("images"))) if path}
    given = {**options, **paths, "group": group, "group_by": group_by}
    write(target, text := proposal(dataset, audit(dataset, group=group, group_by=group_by), given))
    return Proposal(str(target), text)
