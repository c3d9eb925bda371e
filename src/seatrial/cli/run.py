from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import seatrial
from seatrial.cli.options import Json
from seatrial.cli.printing import print_study


def command(
    study: Annotated[Path, Argument(help="The study's TOML file.")],
    machine: dict,
    out: Annotated[Path | None, Option(help="The study folder. By default NAME.study, here.")] = None,
    as_json: Json = False,
) -> None:
    """Run a study, from labelled images to a verdict.

    Running it again does only what is missing or changed.
    """
    print_study(seatrial.run(study, out, **machine), as_json)
