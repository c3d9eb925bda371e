from pathlib import Path
from typing import Any

from seatrial.data.video import check_video_name, read_video
from seatrial.files import PathLike, optional_path, require_empty
from seatrial.messages import collected_notes
from seatrial.progress import tracked
from seatrial.settings import convert
from seatrial.video.registration import Registration, Rig, log_of, motion_of, registration_of, write_steadied


def rig_of(options: dict[str, Any], where: str) -> Rig:
    given = {key: value for key, value in options.items() if value is not None}
    return convert(given | ({"log": str(optional_path(given["log"]))} if "log" in given else {}), Rig, where)


def new_video(path: PathLike | None) -> Path | None:
    if target := optional_path(path):
        check_video_name(target)
        require_empty(target)
    return target


def register(video: PathLike, out: PathLike | None = None, **options: Any) -> Registration:
    """Find each frame's attitude, in a video or a folder of frames. `out` names a steadied video to write.

    `options` are `log`, `fov`, `mount`, `offset`, `log_unit`, `sources` and `fps`.
    """
    source, rig, target = Path(video).expanduser(), rig_of(options, "register"), new_video(out)
    with collected_notes() as notes:
        result = registration_of(motion_of(source, rig, log_of(rig)), rig, notes)
        if target:
            write_steadied(target, tracked("Writing", read_video(source, rig.fps), len(result.frames)), result.frames)
    return result
