"""The tables that only a whole study has."""

from collections.abc import Iterable

import numpy as np

from seatrial.metrics.measures import defined_mean
from seatrial.progress import duration
from seatrial.records import defined
from seatrial.reporting.results import StudyResult
from seatrial.reporting.sentences import metric_label
from seatrial.reporting.tables import Table, number


def _mean(values: Iterable[float | None]) -> str:
    return number(defined(defined_mean(np.array(list(values), float))))


def scores_table(result: StudyResult) -> Table:
    """Means over each entry's runs."""
    runs = [[run.test for run in entry.runs] for entry in result.entries.values()]
    keys = ("map", "map50", "map_small", "map_medium", "map_large", "precision", "recall", "false_alarms_per_image")
    rows = [[metric_label(key), *(_mean(getattr(score, key) for score in own) for own in runs)] for key in keys]
    rows += [
        [f"AP50 of {name}", *(_mean(score.classes[name].map50 for score in own) for own in runs)]
        for name in runs[0][0].classes
        if any(score.classes[name].boxes for score in runs[0])
    ]
    return Table("Test scores, as means over runs", ["", *result.entries], rows)


def runs_table(result: StudyResult) -> Table:
    rows = [
        [
            name,
            f"{run.seed}{f', fold {run.fold}' if run.fold else ''}",
            number(run.test.map50),
            number(run.test.map),
            f"{run.training.best_epoch} of {len(run.training.history)}",
            duration(run.training.seconds),
            run.source,
        ]
        for name, entry in result.entries.items()
        for run in entry.runs
        if run.training
    ]
    return Table("Runs", ["Entry", "Seed", "mAP50", "mAP50:95", "Best epoch", "Time", "Folder"], rows)


def settings_table(result: StudyResult) -> Table:
    """The settings in which entries differ come first."""
    trained = {name: {"model": e.model, **e.recipe} for name, e in result.entries.items() if e.recipe}
    rows = [
        [key, *("auto" if own[key] is None else str(own[key]) for own in trained.values())]
        for key in next(iter(trained.values()), ())
    ]
    return Table("Settings", ["", *trained], sorted(rows, key=lambda row: len(set(row[1:])) == 1))
