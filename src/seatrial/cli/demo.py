from pathlib import Path
from typing import Annotated

from typer import Option

import seatrial
from seatrial.cli.options import Device, Json
from seatrial.cli.printing import print_study


def command(
    out: Annotated[Path, Option(help="The folder for the survey and the study.")] = Path("seatrial-demo"),
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Run a small study on a synthetic sonar survey."""
    print_study(seatrial.demo(out, device=device), as_json)
