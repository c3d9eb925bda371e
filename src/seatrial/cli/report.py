from pathlib import Path
from typing import Annotated

from typer import Argument

import seatrial
from seatrial.cli.options import Json
from seatrial.cli.printing import print_study


def command(study: Annotated[Path, Argument(help="A finished study's folder.")], as_json: Json = False) -> None:
    """Draw a study's report again."""
    print_study(seatrial.report(study), as_json)
