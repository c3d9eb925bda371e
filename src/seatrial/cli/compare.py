from typing import Annotated

from typer import Argument, Option

import seatrial
from seatrial.cli.options import Data, Group, GroupBy, Html, Json, Seed, assignments, listed
from seatrial.cli.printing import print_comparison, print_json


def command(
    truth: Data,
    models: Annotated[list[str], Argument(metavar="NAME=GLOB...", help="Each model's predictions, one file a seed.")],
    scoring: dict,
    loading: dict,
    metric: Annotated[str | None, Option(help="A key of `score`, or KEY:CLASS. By default map, miou or hota.")] = None,
    baseline: Annotated[str | None, Option(metavar="NAME", help="Compare with this model, not all pairs.")] = None,
    margin: Annotated[float, Option(help="Smaller differences count as equivalent.")] = 0.01,
    group: Group = None,
    group_by: GroupBy = None,
    repeats: Annotated[bool, Option(help="Look for repeated scenes and leaks in the pictures.")] = True,
    paired: Annotated[list[str] | None, Option(metavar="A,B", help="Models whose runs share weights.")] = None,
    validation: Annotated[list[str] | None, Option(metavar="NAME=GLOB", help="Predictions for val.")] = None,
    looks: Annotated[int, Option(help="How often you have compared these models, this time included.")] = 1,
    resamples: Annotated[int, Option(help="Bootstrap resamples.")] = 2000,
    seed: Seed = 0,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Say which model is better, and how sure that is."""
    result = seatrial.compare(
        truth,
        assignments(models, "NAME=GLOB"),
        metric=metric,
        baseline=baseline,
        margin=margin,
        group=group,
        group_by=group_by,
        repeats=repeats,
        paired=[listed(names) for names in paired or []],
        validation=assignments(validation, "--validation NAME=GLOB"),
        looks=looks,
        resamples=resamples,
        seed=seed,
        html=html,
        **scoring,
        **loading,
    )
    (print_json if as_json else print_comparison)(result)
