"""What a study is made of, once its file has been read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from seatrial.evaluation.operating_points import Aims
from seatrial.evaluation.request import EntryFiles
from seatrial.messages import pluralise
from seatrial.options.data import DataOptions
from seatrial.options.scoring import (
    FALSE_ALARM_CEILING,
    PRECISION_FLOOR,
    CompareOptions,
    ScoringOptions,
)
from seatrial.options.splits import GroupOptions, SplitOptions
from seatrial.store.model_meta import InferenceOptions
from seatrial.training.setup import Setup


class Screen(Struct, frozen=True):
    keep: Annotated[int, Meta(ge=1)]
    """How many entries go on, beside the baseline."""
    seeds: Annotated[int, Meta(ge=1)] = 1
    """How many of the study's seeds are spent on choosing them."""


class Budget(Struct, frozen=True):
    """For all of a study's runs. Its hours are summed over the runs, however many train at once."""

    runs: Annotated[int, Meta(ge=1)] | None = None
    hours: Annotated[float, Meta(gt=0, le=1e6)] | None = None

    def __post_init__(self) -> None:
        if self.runs is None and self.hours is None:
            raise ValueError("give `runs`, `hours` or both")

    def __str__(self) -> str:
        limits = [
            pluralise(self.runs, "run") if self.runs else "",
            f"{self.hours:g} h of training" if self.hours else "",
        ]
        return " or ".join(filter(None, limits))


@dataclass(frozen=True)
class TrainedEntry:
    setup: Setup
    inference: InferenceOptions
    train_share: float


@dataclass(frozen=True)
class Study:
    name: str
    data: Path
    data_options: DataOptions
    grouping: GroupOptions
    keep_leaks: bool
    split: SplitOptions
    seeds: list[int]
    scoring: ScoringOptions
    compare: CompareOptions
    precision_floor: float | None
    false_alarm_ceiling: float | None
    screen: Screen | None
    budget: Budget | None
    entries: dict[str, TrainedEntry | EntryFiles]
    overrides: dict[str, Any]
    """The seeds and settings that the command put in place of the file's."""

    @property
    def aims(self) -> Aims:
        """Those at which recall is reported, whether or not the file asks for them."""
        return Aims(
            PRECISION_FLOOR if self.precision_floor is None else self.precision_floor,
            FALSE_ALARM_CEILING if self.false_alarm_ceiling is None else self.false_alarm_ceiling,
        )

    @property
    def trained(self) -> dict[str, TrainedEntry]:
        return {name: entry for name, entry in self.entries.items() if isinstance(entry, TrainedEntry)}

    @property
    def external(self) -> dict[str, EntryFiles]:
        """The entries that were trained elsewhere."""
        return {name: entry for name, entry in self.entries.items() if isinstance(entry, EntryFiles)}

    @property
    def judged_seeds(self) -> list[int]:
        """The screening seeds stay out of the verdict: the leaders were picked partly for their luck with them."""
        return self.seeds[self.screen.seeds :] if self.screen else self.seeds

    def list_judged_seeds(self, count: int) -> list[int]:
        """Past those that the file lists, they count on from its largest."""
        further = range(max(self.seeds) + 1, max(self.seeds) + 1 + count)
        return [*self.judged_seeds, *further][:count]
