"""Studies that add seeds until they are decided, and studies that hold out each site in turn."""

import numpy as np
import pytest
from msgspec.structs import replace
from scripted import draw_images, list_images, list_stamps, work_out_recall, write_study

import seatrial
from seatrial import InputError
from seatrial.evaluation.sites import compare_across_sites

TWINS = {"one": "model = 'good'", "other": "model = 'good'\nmomentum = 0.5", "poor": "model = 'poor'"}


def write_budget(folder, entries, budget, top=""):
    return write_study(
        folder, entries, seeds=(1, 2, 7), split="fractions = [1, 1, 4]", top=f"{top}\n[budget]\n{budget}"
    )


def test_a_clear_gap_ends_the_study_after_its_first_round(tmp_path):
    result = seatrial.run(write_budget(tmp_path, ("good", "poor"), "runs = 40"), tmp_path / "out")
    [pair] = result.comparison.pairs
    assert (result.rounds.stopped, result.rounds.runs, pair.verdict) == ("decided", 6, "better")
    assert pair.confidence == pytest.approx(0.995)
    assert result.comparison.possible_best == ["good"]
    assert "because its question was decided" in (tmp_path / "out/report.html").read_text()


def test_the_budget_goes_to_the_open_pair_and_a_killed_study_retraces_its_rounds(tmp_path, monkeypatch):
    from seatrial.training.trainer import Trainer

    study = write_budget(tmp_path, TWINS, "runs = 14", top="baseline = 'one'\nmargin = 0")
    out = tmp_path / "out"
    complete = Trainer.complete

    def die_in_the_second_round(trainer, job):
        if job.record.seed == 9:
            raise KeyboardInterrupt
        complete(trainer, job)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "complete", die_in_the_second_round)
        seatrial.run(study, out)
    before = list_stamps(out)
    result = seatrial.run(study, out)
    assert before.items() < list_stamps(out).items()
    seeds = {name: [run.seed for run in entry.runs] for name, entry in result.entries.items()}
    assert seeds == {"one": [1, 2, 7, 8, 9], "other": [1, 2, 7, 8, 9], "poor": [1, 2, 7]}
    assert (result.rounds.stopped, result.rounds.runs) == ("budget", 13)
    assert result.comparison.alpha_share == pytest.approx(0.9)

    stamps = list_stamps(out)
    again = seatrial.run(study, out)
    assert (again.comparison.pairs, again.comparison.looks) == (result.comparison.pairs, 1)
    assert list_stamps(out) == stamps

    study.write_text(study.read_text().replace("runs = 14", "runs = 17"))
    assert seatrial.run(study, out).comparison.looks == 2


def test_the_plan_lists_the_third_seed_that_the_first_round_adds(tmp_path):
    study = write_study(tmp_path, seeds=(1, 2), top="[budget]\nruns = 20")
    assert [entry.runs for entry in seatrial.run(study, tmp_path / "out", plan=True).entries] == [3, 3]


def test_hours_limit_the_rounds_and_a_trial_has_none(tmp_path):
    study = write_budget(tmp_path, TWINS, "hours = 1e-9")
    result = seatrial.run(study, tmp_path / "out")
    assert (result.rounds.stopped, result.rounds.runs, result.comparison.alpha_share) == ("budget", 9, 1)
    assert any("went past the budget" in note for note in result.notes)
    assert seatrial.run(study, tmp_path / "out", seeds=[1]).rounds is None
    with pytest.raises(InputError, match=r"\[budget\]: give `runs`"):
        seatrial.run(write_budget(tmp_path, TWINS, ""), tmp_path / "out")


def test_each_site_is_tested_by_runs_that_never_saw_it(tmp_path):
    sites = ["north", "south", "west"]
    draw_images(tmp_path / "set", [f"{site}/{number}.png" for site in [*sites, "tank"] for number in range(15)])
    out = tmp_path / "out"
    result = seatrial.run(write_study(tmp_path, split=f"hold_out_each = {sites}"), out)
    gaps = []
    for fold, (site, row) in enumerate(zip(sites, result.comparison.slices, strict=True)):
        tested = list_images(out, "test", fold)
        assert (row.value, len(tested), {path.split("/")[0] for path in tested}) == (site, 15, {site})
        recalls = {
            name: np.mean(
                [work_out_recall(tmp_path / "set", tested, out / run.source / "weights.safetensors") for run in runs]
            )
            for name, runs in ((name, entry.runs[fold::3]) for name, entry in result.entries.items())
        }
        assert row.models["good"].metrics["recall"].value == pytest.approx(recalls["good"])
        gaps.append(recalls["good"] - recalls["poor"])
    [gap] = result.comparison.sites
    assert (gap.a_ahead, gap.mean) == (3, pytest.approx(np.mean(gaps)))
    [overall] = result.comparison.pairs
    half_width = max(4.3027 * np.std(gaps, ddof=1) / np.sqrt(3), overall.high - overall.difference)
    assert gap.high - gap.mean == pytest.approx(half_width, rel=1e-4)
    assert "good is ahead of poor at 3 of the 3 sites" in (out / "report.html").read_text()

    # Sites that agree exactly do not make the gap certain.
    agreeing = [replace(row, pairs=[replace(row.pairs[0], difference=0.1)]) for row in result.comparison.slices]
    [gap] = compare_across_sites(replace(result.comparison, slices=agreeing))
    assert gap.high - gap.low == pytest.approx(overall.high - overall.low)
