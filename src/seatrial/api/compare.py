from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from seatrial.api.load_predictions import load_predictions
from seatrial.auditing.groups import crossing, find_groups
from seatrial.data.align import align, choose_split, splits_covered
from seatrial.data.dataset import Dataset
from seatrial.data.detections import Predictions
from seatrial.data.loading import Data, LoadOptions, load_sound
from seatrial.files import PathLike, matching_paths
from seatrial.messages import InputError, collected_notes
from seatrial.metrics.matching import Rules
from seatrial.metrics.measures import Metric
from seatrial.settings import convert
from seatrial.stats.box_comparison import Run, Trial, compare_boxes
from seatrial.stats.comparison import Comparison, Question

Runs = Predictions | PathLike | Sequence[Predictions | PathLike]


def _aligned(runs: Runs, truth: Dataset, split: str | None, shift: int | None) -> list[Run]:
    items = [runs] if isinstance(runs, str) or not isinstance(runs, Sequence) else runs
    sources = [
        one for item in items for one in ([item] if isinstance(item, Predictions) else matching_paths(Path(item)))
    ]
    if not sources:
        raise InputError("A model has no runs. Give at least one file of predictions for each.")
    return [Run(given.source, align(given, truth, split, shift)) for given in map(load_predictions, sources)]


def compare(
    truth: Data,
    models: Mapping[str, Runs],
    *,
    metric: str = "map",
    baseline: str | None = None,
    margin: float = 0.01,
    split: str | None = None,
    group: str | None = None,
    group_by: str | None = None,
    repeats: bool = True,
    paired: Sequence[Sequence[str]] = (),
    validation: Mapping[str, Runs] | None = None,
    looks: int = 1,
    resamples: int = 2000,
    seed: int = 0,
    confidence: float = Rules.confidence,
    iou: float = Rules.iou,
    max_detections: int | None = None,
    category_shift: int | None = None,
    **options: Unpack[LoadOptions],
) -> Comparison:
    """Say which model is better and how sure that is. Each model has one predictions file, or glob, a seed."""
    asked = {"metric": metric, "baseline": baseline, "margin": margin, "resamples": resamples, "seed": seed}
    question = convert({**asked, "looks": looks, "paired": paired}, Question, "compare")
    if len(models) < 2:
        raise InputError("Give at least two models to compare, as NAME=GLOB.")
    question.check(list(models), also=list(validation or ()))
    with collected_notes() as notes:
        dataset = load_sound(truth, **options)
        Metric.parse(metric, dataset.classes)
        runs = {name: _aligned(own, dataset, split, category_shift) for name, own in models.items()}
        tested = choose_split(dataset, [run for own in runs.values() for run in own], split)
        on_val = {}
        if "val" in dataset.splits and dataset.images.split[tested][0] == "test":
            on_val = {n: own for n, own in runs.items() if all("val" in splits_covered(r.found, dataset) for r in own)}
        for name, given in (validation or {}).items():
            on_val[name] = _aligned(given, dataset, "val", category_shift)
            choose_split(dataset, on_val[name], "val")

        groups = find_groups(dataset, group, group_by, repeats)
        leaked = tested & crossing(groups.scene, dataset.images.split)[0]
        if np.array_equal(leaked, tested):
            raise InputError(
                f"{dataset.source}: every test image shows a scene of an earlier split. "
                "Retrain on splits from `seatrial split`, or pass --no-repeats to compare all the same."
            )
        trial = Trial(dataset, tested, leaked, groups.number, groups.sources(tested & ~leaked))
        result = compare_boxes(trial, runs, question, Rules(confidence, iou, max_detections), on_val)
    result.notes = notes
    return result
