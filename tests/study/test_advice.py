"""Learning curves, working points and next steps."""

import json

import numpy as np
import pytest
from making import coco, results, write
from msgspec.structs import replace
from scripted import list_images, write_study

import seatrial
from seatrial.evaluation.learning import fit_learning_curve
from seatrial.evaluation.loading import load_evaluation
from seatrial.evaluation.parts import pool
from seatrial.evaluation.request import EntryFiles, Request
from seatrial.metrics.measures import Metric
from seatrial.reporting.next_steps import list_next_steps
from seatrial.stats.resampling import Clusters
from seatrial.stats.verdicts import RequiredSize
from seatrial.store.runs import Epoch
from seatrial.study.shares import keep_training_share


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shares")
    entries = {"good": "model = 'good'\ntrain_share = [0.25, 0.5, 1]"}
    write(folder / "log.csv", "image,site\n" + "".join(f"{n:03}.png,{'ab'[n % 2]}\n" for n in range(60)))
    top = "false_alarm_ceiling = 0.1\nby = 'log.csv:site'"
    seatrial.run(write_study(folder, entries, top=top), folder / "out")
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return seatrial.report(folder / "out")


def test_shares_are_nested_whole_groups_and_differ_by_seed(survey):
    dataset = seatrial.load(survey)
    group = np.arange(60) // 3
    fold = dataset.with_images(split=np.where(group < 16, "train", "test").astype(object))
    quarter, half, other_half = (
        keep_training_share(fold, group, share, seed).images.split for share, seed in ((0.25, 1), (0.5, 1), (0.5, 2))
    )
    assert (quarter == "train").sum() == 12
    assert (half == "train").sum() == 24
    assert (half[quarter == "train"] == "train").all()
    assert (half.reshape(-1, 3) == half[::3, None]).all()
    assert (half != other_half).any()
    assert ((half == "test") == (group >= 16)).all()


def test_every_share_gets_as_many_updates_and_the_same_test(folder, result):
    [curve] = result.learning_curves
    train = len(list_images(folder / "out", "train"))
    assert curve.train_images == [train / 4, train / 2, train]
    assert [len(result.entries[name].runs[0].training.history) for name in curve.entries] == [8, 4, 2]
    # The scripted detector learns nothing, so more labels give it nothing.
    assert curve.scores["recall"] == [result.comparison.models[name].mean for name in curve.entries]
    assert curve.doubling["recall"].low < 0 < curve.doubling["recall"].high
    assert "It is not shown that more labels would help" in (folder / "out/report.html").read_text()


def test_the_gain_of_a_doubling_is_the_slope_of_the_last_points():
    objects = [(image, 1, [10, 10, 30, 30]) for image in range(400)]
    recalls = {25: 0.05, 100: 0.4, 200: 0.55, 400: 0.6}
    entries = {
        str(images): EntryFiles(
            [seatrial.load_predictions(results(*((*box, 0.9) for box in objects[: int(400 * recall)])))]
        )
        for images, recall in recalls.items()
    }
    evaluation = load_evaluation(Request(seatrial.load(coco(objects, range(400))), entries))
    pooled = pool(evaluation.entries, Clusters.from_labels(np.arange(400)))
    gain = fit_learning_curve(pooled, {str(images): images for images in recalls}, Metric("recall")).doubling["recall"]
    assert gain.value == pytest.approx(np.polyfit(np.log2([100, 200, 400]), [0.4, 0.55, 0.6], 1)[0])
    assert gain.high - gain.value == pytest.approx(1.97 * np.sqrt(0.2 * 0.8 / 400) / 2, rel=0.15)


def test_a_ceiling_on_false_alarms_chooses_the_deployed_threshold(folder, result):
    deployment = result.deployment
    assert deployment.aim == "at_false_alarm_ceiling"
    on_val = json.loads((folder / "out" / deployment.run / "predictions-val.json").read_text())
    assert deployment.operating_point.threshold == min(found["score"] for found in on_val)
    [choice] = [choice for choice in deployment.thresholds if choice.aim != "precision" and choice.target == 0.1]
    assert choice.threshold == deployment.operating_point.threshold
    assert choice.recall == deployment.operating_point.recall.value


def test_a_side_table_lies_beside_the_study_file(result):
    assert [part.value for part in result.comparison.slices] == ["a", "b"]
    assert (
        sum(part.models["good train_share=1"].images for part in result.comparison.slices) == result.comparison.images
    )


def test_one_network_has_one_latency_and_runs_bear_their_entrys_name(result):
    assert len({entry.cost.latency_ms for entry in result.entries.values()}) == 1
    assert result.entries["good train_share=0.5"].runs[0].source.startswith("runs/good-seed1-good-train-share-0-5-")


def with_history(result, scores):
    history = [Epoch(epoch, 1.0, 0.01, {"map50": score}) for epoch, score in enumerate(scores, 1)]
    entries = {
        name: replace(entry, runs=[replace(run, training=replace(run.training, history=history)) for run in entry.runs])
        for name, entry in result.entries.items()
    }
    return replace(result, entries=entries)


def test_faults_of_training_come_before_seeds_and_scenes(result):
    audit = result.data.audit
    tiny = replace(audit, at_resolution=replace(audit.at_resolution, share_under_8_px=0.6))
    troubled = with_history(replace(result, data=replace(result.data, audit=tiny)), np.linspace(0, 0.5, 10))
    epochs, size, labels, certainty = list_next_steps(troubled)
    assert epochs.startswith("Train for longer. 6 of the 6 runs")
    assert "At 64 px, 60% of the objects" in size
    assert "more labels" in labels
    assert "undecided" in certainty
    assert list_next_steps(with_history(result, [0.2, 0.4, 0.5, 0.5, 0.505])) == [labels, certainty]


@pytest.mark.parametrize(("more", "words"), [(10, "would settle it. `folds = 5`"), (500, "more scenes than you have")])
def test_folds_are_offered_for_more_scenes(result, more, words):
    pairs = [replace(pair, to_settle=RequiredSize(None, more, 2)) for pair in result.comparison.pairs]
    advice = list_next_steps(replace(result, comparison=replace(result.comparison, pairs=pairs)))[-1]
    assert words in advice
    assert f"all {result.data.audit.groups} of your groups" in advice


def test_folds_are_not_offered_where_only_seeds_would_help(result):
    pairs = [replace(pair, to_settle=RequiredSize(9, None, 20)) for pair in result.comparison.pairs]
    advice = list_next_steps(replace(result, comparison=replace(result.comparison, pairs=pairs)))[-1]
    assert advice.endswith("about 9 more seeds each would settle it.")
