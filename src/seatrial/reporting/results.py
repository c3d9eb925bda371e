"""All that a study found. It is stored as `results.json`, and the report is drawn from it alone."""

from typing import Any

from seatrial.auditing.composition import SplitMakeup
from seatrial.metrics.scores import Score
from seatrial.records import Record
from seatrial.stats.comparison import Comparison
from seatrial.store.format import FORMAT
from seatrial.store.runs import Outcome


class RunResult(Record):
    source: str
    """The run's folder within the study, or the file of an entry that was trained elsewhere."""
    seed: int | None
    fold: int | None
    """From 1."""
    training: Outcome | None
    test: Score


class EntryResult(Record):
    model: str | None
    recipe: dict[str, Any] | None
    runs: list[RunResult]


class DataSummary(Record):
    source: str
    fingerprint: str
    images: int
    boxes: int
    own_splits: bool
    splits: dict[str, SplitMakeup]
    """With folds, each fold's test images."""
    repeated_scenes: int
    images_in_repeats: int
    left_out: list[str]
    defects: int


class StudyResult(Record, kw_only=True):
    format: int = FORMAT
    name: str
    report: str
    comparison: Comparison
    entries: dict[str, EntryResult]
    data: DataSummary
    versions: dict[str, str]
    notes: list[str]
