from pathlib import Path
from typing import Annotated, Any

from typer import Option

import seatrial
from seatrial.cli.options import Data, Group, GroupBy, Json, Seed, listed
from seatrial.cli.printing import print_json, print_lines, print_tables


def command(
    data: Data,
    out: Annotated[Path, Option(help="A new folder for the split data set.")],
    loading: dict,
    group: Group = None,
    group_by: GroupBy = None,
    seed: Seed = 0,
    fractions: Annotated[str, Option(metavar="TRAIN,VAL,TEST", help="Each split's share.")] = "0.7,0.15,0.15",
    folds: Annotated[int | None, Option(help="Make this many grouped folds instead of one test split.")] = None,
    hold_out: Annotated[list[str] | None, Option(metavar="NAME", help="A group or folder to test on.")] = None,
    empty_in_train: Annotated[bool, Option(help="Train on images without boxes too.")] = True,
    as_json: Json = False,
) -> None:
    """Split a data set so that no scene crosses splits."""
    shares: Any = listed(fractions)
    result = seatrial.split(
        data,
        out,
        group=group,
        group_by=group_by,
        seed=seed,
        fractions=shares,
        folds=folds,
        hold_out=listed(hold_out),
        empty_in_train=empty_in_train,
        **loading,
    )
    if as_json:
        return print_json(result)
    from seatrial.reporting.tables import split_table

    table = split_table(result.makeup)
    table.rows.insert(1, ["Groups", *map(str, result.groups.values())])
    print_tables([table])
    print_lines([f"Wrote {', '.join(result.data)}"])
