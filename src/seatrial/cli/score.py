from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import seatrial
from seatrial.cli.options import Data, Group, GroupBy, Html, Json
from seatrial.cli.printing import print_json, print_tables


def command(
    truth: Data,
    predictions: Annotated[Path, Argument(help="A file or a folder of predictions.")],
    scoring: dict,
    loading: dict,
    rules: Annotated[Literal["coco", "ultralytics"], Option(help="Whose way of working out mAP.")] = "coco",
    details: Annotated[bool, Option("--details", help="Add curves, thresholds, confusion and kinds of error.")] = False,
    validation: Annotated[Path | None, Option(help="Predictions for val, on which to choose thresholds.")] = None,
    precision_floor: Annotated[float, Option(help="With --details, find the most recall at this precision.")] = 0.85,
    group: Group = None,
    group_by: GroupBy = None,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Score boxes, oriented boxes, masks or tracks."""
    result = seatrial.score(
        truth,
        predictions,
        rules=rules,
        details=details,
        validation=validation,
        precision_floor=precision_floor,
        group=group,
        group_by=group_by,
        html=html,
        **scoring,
        **loading,
    )
    if as_json:
        return print_json(result)
    from seatrial.reporting.score_tables import score_tables

    print_tables(score_tables(result))
