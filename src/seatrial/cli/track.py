from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import seatrial
from seatrial.cli.options import Json, Video
from seatrial.cli.printing import print_json, print_lines
from seatrial.messages import count


def command(
    weights: Annotated[Path, Argument(help="A run, a study, a weights file, or MOTChallenge detections.")],
    video: Video,
    camera: dict,
    viewing: dict,
    out: Annotated[Path | None, Option(metavar="FILE.txt", help="By default, named after the video.")] = None,
    draw: Annotated[Path | None, Option(metavar="FILE.mp4", help="Write the video with the tracks drawn.")] = None,
    confidence: Annotated[float | None, Option(min=0, max=1, help="The least score that starts a track.")] = None,
    register: Annotated[bool, Option(help="Take the camera's motion out first.")] = True,
    as_json: Json = False,
) -> None:
    """Follow objects through a video."""
    result = seatrial.track(
        weights, video, out, draw=draw, confidence=confidence, register=register, **camera, **viewing
    )
    if as_json:
        return print_json(result)
    print_lines([f"Wrote {count(result.tracks, 'track')} over {count(result.frames, 'frame')} to {result.out}"])
