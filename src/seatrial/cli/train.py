from pathlib import Path
from typing import Annotated

from typer import Option

import seatrial
from seatrial.cli.options import Data, Group, GroupBy, Json, Seed, assignments
from seatrial.cli.printing import print_json, print_lines, print_tables


def command(
    data: Data,
    model: Annotated[str, Option(metavar="NAME", help="Such as yolo11n or yolov8s.")],
    out: Annotated[Path, Option(help="The run's folder. A killed run goes on from there.")],
    machine: dict,
    loading: dict,
    epochs: Annotated[int | None, Option(help="By default 100.")] = None,
    size: Annotated[int | None, Option(metavar="PX", help="A multiple of 32. By default 640.")] = None,
    batch: Annotated[int | None, Option(help="By default 16.")] = None,
    seed: Seed = 0,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any [train] key.")] = None,
    group: Group = None,
    group_by: GroupBy = None,
    as_json: Json = False,
) -> None:
    """Train one model with one seed."""
    from seatrial.training.recipe import Recipe

    recipe: dict = {key: values[-1] for key, values in assignments(settings, "--set KEY=VALUE").items()}
    recipe |= {
        key: value for key, value in {"epochs": epochs, "size": size, "batch": batch}.items() if value is not None
    }
    Recipe.of(recipe, "train")
    result = seatrial.train(data, model, out, seed=seed, group=group, group_by=group_by, **machine, **loading, **recipe)
    if as_json:
        return print_json(result)
    from seatrial.reporting.score_tables import score_tables

    print_tables(score_tables(result.validation))
    print_lines([f"These are validation scores, at epoch {result.best_epoch}. Weights: {result.weights}"])
