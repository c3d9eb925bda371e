from pathlib import Path
from typing import Annotated

from typer import Option

import seatrial
from seatrial.cli.options import Code, Data, Group, GroupBy, Json, Seed, Settings, last_of
from seatrial.cli.printing import print_json, print_lines, print_tables
from seatrial.messages import InputError


def command(
    data: Data,
    model: Annotated[str, Option(metavar="NAME", help="Such as yolo11n. `seatrial models` lists them.")],
    out: Annotated[Path, Option(help="The run's folder. A killed run goes on from there.")],
    machine: dict,
    loading: dict,
    epochs: Annotated[int | None, Option(help="By default 100.")] = None,
    size: Annotated[int | None, Option(metavar="PX", help="A multiple of 32. By default 640.")] = None,
    batch: Annotated[int | None, Option(help="By default 16.")] = None,
    weights: Annotated[str | None, Option(help="Start from a run, a file, coco, imagenet or hf:NAME.")] = None,
    code: Code = None,
    seed: Seed = 0,
    settings: Settings = None,
    group: Group = None,
    group_by: GroupBy = None,
    as_json: Json = False,
) -> None:
    """Train one model with one seed."""
    recipe = last_of(settings)
    named = {"epochs": epochs, "size": size, "batch": batch, "weights": weights, "code": code}
    recipe |= {key: value for key, value in named.items() if value is not None}
    if taken := recipe.keys() & {"data", "model", "out", "seed", "group", "group_by", *machine, *loading}:
        raise InputError(f"{taken.pop()!r} has an option of its own, and does not go in --set.")
    result = seatrial.train(data, model, out, seed=seed, group=group, group_by=group_by, **machine, **loading, **recipe)
    if as_json:
        return print_json(result)
    from seatrial.reporting.score_tables import score_tables

    print_tables(score_tables(result.validation))
    print_lines([f"These are validation scores, at epoch {result.best_epoch}. Weights: {result.weights}"])
