from pathlib import Path
from typing import Annotated

from typer import Option

import seatrial
from seatrial.cli.options import Data, Group, GroupBy, Json
from seatrial.cli.printing import print_json, print_lines


def command(
    data: Data,
    loading: dict,
    out: Annotated[Path, Option(help="The new study file.")] = Path("study.toml"),
    group: Group = None,
    group_by: GroupBy = None,
    as_json: Json = False,
) -> None:
    """Write a first study file for a data set."""
    result = seatrial.init(data, out, group=group, group_by=group_by, **loading)
    if as_json:
        return print_json(result)
    print_lines([f"Wrote {result.out}. Read it, and then try: seatrial run {result.out} --plan"])
