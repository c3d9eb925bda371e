"""All that a study found. It is stored as `results.json`, and the report is drawn from that and `gallery.json`."""

from typing import Any

from msgspec import field

from seatrial.auditing.composition import SplitMakeup
from seatrial.auditing.findings import Audit
from seatrial.evaluation.learning import LearningCurve
from seatrial.evaluation.operating_points import OperatingPoint, ThresholdChoice
from seatrial.evaluation.results import Comparison
from seatrial.metrics.mean_curves import MeanCurves
from seatrial.metrics.scores import Score
from seatrial.records import Record
from seatrial.stats.sequential import Round
from seatrial.store.costs import Cost
from seatrial.store.format import FORMAT
from seatrial.store.runs import Outcome


class RunResult(Record, kw_only=True):
    source: str
    """The run's folder within the study, or the file of an entry that was trained elsewhere."""
    seed: int | None = None
    fold: int | None = None
    """From 1."""
    training: Outcome | None = None
    diverged: str | None = None
    test: Score
    validation: Score | None = None
    validation_metric: float | None = None
    """The study's own metric."""
    operating_points: dict[str, OperatingPoint | None] = field(default_factory=dict)
    """Thresholds from validation data, and what they give on test data."""


class EntryResult(Record, kw_only=True):
    settings: dict[str, Any] = field(default_factory=dict)
    """Empty for an entry that was trained elsewhere."""
    changed_settings: list[str] = field(default_factory=list)
    """The keys of `settings` that differ from the defaults."""
    caveats: list[str] = field(default_factory=list)
    cost: Cost | None = None
    errors: dict[str, float | None]
    """The mean mAP that each kind of error costs."""
    curves: MeanCurves
    confusion: list[list[int]] = field(default_factory=list)
    """Of its first seed, as in the details of `score`."""
    runs: list[RunResult]


class Screened(Record):
    entry: str
    validation: float | None
    kept: bool


class Rounds(Record):
    """How a study spent its budget."""

    rounds: list[Round]
    stopped: str
    """`decided`; `scenes`, if more seeds could not settle the rest; `budget`; `rounds`; or `failed`."""
    alpha_share: float
    runs: int
    hours: float


class Deployment(Record):
    entry: str
    run: str
    weights: str
    """The file in the study's folder."""
    aim: str
    operating_point: OperatingPoint | None
    thresholds: list[ThresholdChoice] = field(default_factory=list)
    """What other aims would give with these weights."""


class SplitFacts(Record, kw_only=True):
    """What was done to the splits, and what was checked."""

    hold_out: list[str]
    val_as_test: bool
    shared_validation: bool
    """Whether all folds validated on images that none tested."""
    repeats_searched: bool
    named_groups: list[str]
    """The sources of groups, beside repeated scenes, that were checked for crossing splits."""
    crossing_groups: int
    """How many such scenes and groups lie in more than one of the splits that were used."""
    hold_out_each: list[str] = field(default_factory=list)
    cut_chains: int = 0
    """How many long chains of overlapping frames were cut into blocks."""
    left_out: dict[str, int]
    """How many images, by reason: `unsplit`, `empty`, `leaked from training` and `leaked into test`."""


class Attempt(Record):
    """An earlier look at verdicts in this study's folder."""

    entries: list[str]
    seeds: int
    metric: str | None
    status: str
    """`counted` in the correction; or why not: `still compared`, `cut short`, `no verdict` or `other split`."""


class DataSummary(Record):
    source: str
    fingerprint: str
    own_splits: bool
    splits: dict[str, SplitMakeup]
    """As they were used. With folds, each fold's test images."""
    left_out: list[str]
    audit: Audit
    """Of the data set as it came."""
    protocol: SplitFacts | None = None
    """None where they were not recorded."""


class StudyResult(Record, kw_only=True):
    format: int = FORMAT
    name: str
    report: str
    comparison: Comparison
    entries: dict[str, EntryResult]
    failed: dict[str, str]
    """Why an entry could not be trained."""
    screening: list[Screened]
    deployment: Deployment | None
    precision_floor: float
    false_alarm_ceiling: float | None = None
    learning_curves: list[LearningCurve] = field(default_factory=list)
    data: DataSummary
    versions: dict[str, str]
    history: list[Attempt] = field(default_factory=list)
    rounds: Rounds | None = None
    notes: list[str] = field(default_factory=list)
