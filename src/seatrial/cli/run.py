from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import seatrial
from seatrial.cli.options import Json, Settings, last_of, listed
from seatrial.cli.printing import print_json, print_lines, print_study, print_tables
from seatrial.messages import count
from seatrial.progress import duration


def command(
    study: Annotated[Path, Argument(help="The study's TOML file.")],
    machine: dict,
    out: Annotated[Path | None, Option(help="The study folder. By default NAME.study, here.")] = None,
    plan: Annotated[bool, Option("--plan", help="Only list the runs and estimate their time.")] = False,
    data: Annotated[Path | None, Option(help="Use this data set instead of the file's.")] = None,
    seeds: Annotated[str | None, Option(metavar="A,B", help="Use these seeds instead of the file's.")] = None,
    settings: Settings = None,
    jobs: Annotated[int, Option(min=1, help="Train so many runs at once on each device.")] = 1,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Spread the runs over this Ray cluster.")] = None,
    as_json: Json = False,
) -> None:
    """Run a study, from labelled images to a verdict.

    Running it again does only what is missing or changed.
    """
    options = {"data": data, "seeds": listed(seeds), "settings": last_of(settings), "jobs": jobs, **machine}
    if not plan:
        result = seatrial.run(study, out, ray=ray, **options)
        print_study(result, as_json)
        raise SystemExit(int(bool(result.failed)))
    planned = seatrial.run(study, out, plan=True, **options)
    if as_json:
        return print_json(planned)
    from seatrial.reporting.tables import Table

    rows = [[run.title, run.model, "done" if run.done else duration(run.seconds)] for run in planned.runs]
    print_tables([Table("Runs", ["Run", "Model", "Time"], rows)])
    left = count(sum(not run.done for run in planned.runs), "run")
    print_lines([f"{left} to do: about {duration(planned.seconds)} on this machine, if none stops early."])
