"""A study that adds seeds in rounds, until it is decided or its budget is spent.

The rounds follow from the runs alone, so a study that is started again retraces them without training.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import fmean

from seatrial.evaluation.box_comparison import stage_box_contest
from seatrial.messages import isolate_notes, note, pluralise
from seatrial.progress import say
from seatrial.stats.contest import Contest
from seatrial.stats.sequential import plan_first_round, run_rounds
from seatrial.store.results import Rounds
from seatrial.study.jobs import find_paired, list_distinct
from seatrial.study.prepare import Context
from seatrial.study.runs import Runs, join_entries, make_compare_options

Train = Callable[[Mapping[str, int]], Runs]
"""From each entry's number of seeds to its finished runs."""


class _Player:
    def __init__(self, context: Context, train: Train, spent_runs: int, spent_seconds: float) -> None:
        self._context = context
        self._train = train
        self._spent_before = (spent_runs, spent_seconds)
        self.runs: Runs | None = None

    def play(self, seeds: Mapping[str, int]) -> Contest | None:
        if self.runs:
            had = {name: len(entry.seeds) for name, entry in self.runs.entries.items()}
            growing = [name for name in had if seeds[name] > had[name]]
            say(f"Next round: {pluralise(len(growing), 'entry')} go on to {max(seeds.values())} seeds.")
        self.runs = self._train(seeds)
        if self.runs.failed:
            return None
        context = self._context
        with isolate_notes(quiet=True):  # the verdict at the end says it all again
            options = make_compare_options(context, self.runs)
            return stage_box_contest(join_entries(context, self.runs), context.request, options)

    def estimate_cost(self, seeds: Mapping[str, int]) -> tuple[int, float]:
        """The runs and their seconds. Further seeds are taken to last as long as the entry's earlier ones."""
        assert self.runs
        repeated = {name for together in find_paired(self.runs.jobs) for name in together[1:]}
        runs, seconds = self._spent_before
        for name in self.runs.records.keys() - repeated:
            count = seeds[name] * len(self._context.protocol.folds)
            runs += count
            seconds += count * fmean(
                record.outcome.seconds if record.outcome else 0 for record in self.runs.records[name]
            )
        return runs, seconds

    def is_affordable(self, seeds: Mapping[str, int]) -> bool:
        budget = self._context.study.budget
        assert budget
        runs, seconds = self.estimate_cost(seeds)
        return runs <= (budget.runs or runs) and (budget.hours is None or seconds <= 3600 * budget.hours)


def train_in_rounds(context: Context, entries: list[str], train: Train, screened: Runs | None) -> Runs:
    """`screened` are the runs that chose the entries. They count against the budget."""
    study = context.study
    records = [job.folder.read() for job in list_distinct(screened.jobs)] if screened else []
    seconds = sum(record.outcome.seconds for record in records if record and record.outcome)
    player = _Player(context, train, len(records), seconds)
    first = plan_first_round(entries, len(study.judged_seeds))
    ending = run_rounds(first, study.compare.baseline, player.play, player.is_affordable)
    assert player.runs
    seeds = {name: len(entry.seeds) for name, entry in player.runs.entries.items()}
    runs, seconds = player.estimate_cost(seeds)
    if len(ending.rounds) == 1 and not player.is_affordable(seeds):
        note("The first round is always trained whole, and it went past the budget.")
    rounds = Rounds(
        rounds=ending.rounds,
        stopped="failed" if player.runs.failed else ending.reason,
        alpha_share=ending.share,
        runs=runs,
        hours=seconds / 3600,
    )
    return replace(player.runs, rounds=rounds)
