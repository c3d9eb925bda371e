from typing import Annotated

from typer import Option

import seatrial
from seatrial.cli.options import Data, Group, GroupBy, Html, Json
from seatrial.cli.printing import print_json, print_lines, print_tables


def command(
    data: Data,
    loading: dict,
    group: Group = None,
    group_by: GroupBy = None,
    size: Annotated[int, Option(metavar="PX", help="The training resolution at which to size the boxes.")] = 640,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Show a data set's make-up, defects and repeats."""
    result = seatrial.audit(data, group=group, group_by=group_by, size=size, html=html, **loading)
    if as_json:
        return print_json(result)
    from seatrial.reporting.audit_tables import audit_findings, audit_tables

    print_tables(audit_tables(result))
    print_lines(audit_findings(result))
