"""Getting each entry's predictions: by training what is missing, or by reading the user's files."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from seatrial.data.align import align, choose_split
from seatrial.data.dataset import Dataset
from seatrial.data.detections import Detections
from seatrial.data.formats.hints import Hints
from seatrial.data.reading import read_predictions
from seatrial.metrics.scores import score_images
from seatrial.reporting.results import EntryResult, RunResult
from seatrial.stats.box_comparison import Run, digest
from seatrial.store.studies import StudyFolder
from seatrial.study.spec import Given, Study, Trained
from seatrial.training.recipe import Machine
from seatrial.training.runs import Trainer


@dataclass
class Gathered:
    result: EntryResult
    identities: list[str]
    """What tells these runs from those of another look."""
    test: list[Run] = field(default_factory=list)
    """One a seed. With folds, it holds every fold's test predictions."""
    validation: list[Run] = field(default_factory=list)


def _read(file: Path, dataset: Dataset, split: str, shift: int | None = None, hints: Hints | None = None) -> Run:
    run = Run(str(file), align(read_predictions(file, hints or Hints()), dataset, split, shift))
    choose_split(dataset, [run], split)
    return run


def read_given(study: Study, entry: Given, dataset: Dataset, leaked: np.ndarray) -> Gathered:
    hints = Hints(confidence_column=entry.confidence_column)
    test = [_read(file, dataset, "test", entry.category_shift, hints) for file in entry.predictions]
    rows = dataset.in_split("test") & ~leaked
    results = [
        RunResult(run.source, None, None, None, score_images(dataset, run.found, rows, study.rules)) for run in test
    ]
    validation = [_read(file, dataset, "val", entry.category_shift, hints) for file in entry.validation]
    return Gathered(EntryResult(None, None, results), sorted(digest(run.found) for run in test), test, validation)


def train_entry(
    study: Study,
    name: str,
    entry: Trained,
    folds: list[Dataset],
    leaked: np.ndarray,
    folder: StudyFolder,
    machine: Machine,
) -> Gathered:
    gathered = Gathered(EntryResult(entry.model, msgspec.to_builtins(entry.recipe), []), [])
    found: dict[int, list[Detections]] = {seed: [] for seed in study.seeds}
    stored = list(folder.runs())
    for number, dataset in enumerate(folds, 1):
        fold = number if len(folds) > 1 else None
        trainer = Trainer(dataset, entry.model, entry.recipe, machine, len(study.seeds) * len(folds))
        for seed in study.seeds:
            same = (place for place, record in stored if trainer.made(record, seed))
            run = next(same, None) or folder.place_for(trainer.record(seed))
            outcome = trainer.complete(seed, run, f"{name}, seed {seed}{f', fold {fold}' if fold else ''}")
            found[seed].append(_read(run.predictions("test"), dataset, "test").found)
            test = score_images(dataset, found[seed][-1], dataset.in_split("test") & ~leaked, study.rules)
            gathered.result.runs.append(
                RunResult(run.path.relative_to(folder.path).as_posix(), seed, fold, outcome, test)
            )
            if not fold:
                gathered.validation.append(_read(run.predictions("val"), dataset, "val"))
    gathered.test = [Run(f"seed {seed}", Detections.joined(parts)) for seed, parts in found.items()]
    gathered.identities = sorted(map(str, study.seeds))
    return gathered
