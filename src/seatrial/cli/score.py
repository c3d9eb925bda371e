from pathlib import Path
from typing import Annotated

from typer import Argument

import seatrial
from seatrial.cli.options import Data, Json
from seatrial.cli.printing import print_json, print_tables


def command(
    truth: Data,
    predictions: Annotated[Path, Argument(help="A file of COCO results.")],
    scoring: dict,
    loading: dict,
    as_json: Json = False,
) -> None:
    """Score predictions by COCO's rules."""
    result = seatrial.score(truth, predictions, **scoring, **loading)
    if as_json:
        return print_json(result)
    from seatrial.reporting.tables import score_tables

    print_tables(score_tables(result))
