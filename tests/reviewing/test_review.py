import csv
import json

import cv2
import numpy as np
import pytest
from making import coco, digest, ground, picture, results, write
from scripted import list_images, write_study
from sklearn.linear_model import LogisticRegression

import seatrial
from seatrial import InputError
from seatrial.reviewing.twins import carry_boxes
from seatrial.reviewing.weighing import fit_log_odds

CLASSES = {1: "boat", 2: "=buoy<script>"}
OBJECTS = [(image, 1 + place, [100 + 300 * place, 50 + image, 60, 40]) for image in range(60) for place in (0, 1)]


def write_runs(folder, seeds=3):
    """Each finds every object, and raises one confident false alarm in a place of its own."""
    rng = np.random.default_rng(0)
    for seed in range(seeds):
        hits = [(image, label, (box + rng.normal(0, 1, 4)).tolist(), 0.9) for image, label, box in OBJECTS]
        alarms = [(image, 1, [800, 200 + 100 * seed, 50, 50], rng.uniform(0.02, 0.95)) for image in range(60)]
        write(folder / f"run{seed}.json", results(*hits, *alarms))
    return str(folder / "run*.json")


def spoil_labels():
    labels = list(OBJECTS)
    labels[10] = (5, 2, [100, 55, 60, 40])
    labels[40] = (20, 1, [130, 70, 60, 40])
    del labels[81]
    return labels


@pytest.fixture
def spoiled(tmp_path):
    return write(tmp_path / "data/truth.json", coco(spoil_labels(), range(60), CLASSES))


def summarise(doubts):
    return {(doubt.image, doubt.kind, doubt.label, doubt.suggested_label) for doubt in doubts}


def test_seeds_that_agree_against_a_label_outrank_one_seeds_confident_alarms(tmp_path, spoiled):
    doubts = seatrial.review(spoiled, write_runs(tmp_path)).doubts
    assert summarise(doubts[:3]) == {
        ("5.jpg", "wrong class", CLASSES[2], "boat"),
        ("20.jpg", "badly placed", "boat", "boat"),
        ("40.jpg", "missing", None, CLASSES[2]),
    }
    assert {doubt.runs for doubt in doubts[:3]} == {3}
    [moved] = [doubt for doubt in doubts[:3] if doubt.kind == "badly placed"]
    assert moved.line == 41
    assert moved.suggested_xywh == pytest.approx([100, 70, 60, 40], abs=2)


def test_right_labels_raise_no_real_doubt(tmp_path):
    truth = write(tmp_path / "data/truth.json", coco(OBJECTS, range(60), CLASSES))
    assert all(doubt.doubt < 0.05 for doubt in seatrial.review(truth, write_runs(tmp_path)).doubts)


def test_objects_in_a_crowd_are_not_missing(tmp_path):
    labels = [*spoil_labels(), (40, 2, [350, 50, 200, 200], {"iscrowd": 1})]
    truth = write(tmp_path / "data/truth.json", coco(labels, range(60), CLASSES))
    doubts = seatrial.review(truth, write_runs(tmp_path)).doubts
    assert {doubt.image for doubt in doubts if doubt.runs == 3} == {"5.jpg", "20.jpg"}


def test_a_model_does_not_judge_its_training_images_or_their_videos(tmp_path):
    for split, images in {"train": range(10), "test": range(10, 60)}.items():
        labels = coco([label for label in spoil_labels() if label[0] in images], images, CLASSES)
        for record in labels["images"]:
            record["video_id"] = 0 if record["id"] == 20 else record["id"]
        write(tmp_path / f"data/{split}.json", labels)
    runs = write_runs(tmp_path)

    review = seatrial.review(tmp_path / "data", runs)
    assert review.judged_images == 49
    assert [doubt.kind for doubt in review.doubts if doubt.runs == 3] == ["missing"]

    review = seatrial.review(tmp_path / "data", runs, cross_validated=True)
    assert review.judged_images == 60
    assert sum(doubt.runs == 3 for doubt in review.doubts) == 3


def test_a_study_judges_what_it_held_out_and_its_folds_judge_everything(tmp_path):
    study = write_study(tmp_path, entries=["good"])
    for file in (tmp_path / "set").glob("0[0-1]*.txt"):
        write(file, "".join(file.read_text().splitlines(keepends=True)[1:]))
    seatrial.run(study, tmp_path / "out")
    held_out = {*list_images(tmp_path / "out", "test"), *list_images(tmp_path / "out", "val")}
    review = seatrial.review(tmp_path / "out")
    doubted = {doubt.image for doubt in review.doubts}
    assert review.judged_images == len(held_out)
    assert doubted
    assert doubted <= {path for path in held_out if path < "020"}

    seatrial.run(write_study(tmp_path, entries=["good"], seeds=[1], split="folds = 3"), tmp_path / "folds")
    review = seatrial.review(tmp_path / "folds")
    assert review.judged_images == 60
    assert {doubt.image for doubt in review.doubts} - held_out
    assert all(doubt.image < "020" for doubt in review.doubts)


@pytest.fixture
def repeated(tmp_path):
    """A mirrored, smaller copy that lacks a label, and an overlapping frame that gives one another class."""
    folder = tmp_path / "set"
    strip = ground(0, 256, 400)
    pictures = {
        "a.png": (ground(1, 256, 256), "0 0.25 0.5 0.1 0.2\n0 0.6 0.2 0.1 0.1\n"),
        "b.png": (cv2.resize(ground(1, 256, 256)[:, ::-1], (200, 200)), "0 0.4 0.2 0.1 0.1\n"),
        "frame1.png": (strip[:256], "0 0.5 0.75 0.2 0.125\n0 0.5 0.1 0.1 0.1\n"),
        "frame2.png": (strip[128:384], "1 0.5 0.25 0.2 0.125\n"),
    }
    for name, (pixels, labels) in pictures.items():
        write(picture(folder / name, pixels).with_suffix(".txt"), labels)
    write(folder / "classes.txt", "\n".join(CLASSES.values()))
    return folder


def test_repeats_whose_labels_disagree(repeated):
    doubts = seatrial.review(repeated).doubts
    assert summarise(doubts) == {
        ("b.png", "missing", None, "boat"),
        ("frame1.png", "wrong class", "boat", CLASSES[2]),
        ("frame2.png", "wrong class", CLASSES[2], "boat"),
    }
    [missing] = [doubt for doubt in doubts if doubt.kind == "missing"]
    assert missing.twins == ["a.png"]
    assert missing.suggested_xywh == pytest.approx([140, 80, 20, 40], abs=2)
    assert {doubt.image for doubt in seatrial.review(repeated, separate=["frame1.png"]).doubts} == {"b.png"}


def test_the_command_writes_text_as_text_and_changes_no_input(cli, tmp_path, repeated):
    before = digest(repeated)
    code, out, _ = cli("review", repeated, "--out", tmp_path / "d.csv", "--html", tmp_path / "d.html", "--json")
    assert code == 0
    assert digest(repeated) == before
    rows = list(csv.DictReader((tmp_path / "d.csv").read_text().splitlines()))
    assert [row["image"] for row in rows] == [doubt["image"] for doubt in json.loads(out)["doubts"]]
    assert {row["suggested_label"] for row in rows} == {"boat", f"'{CLASSES[2]}"}
    page = (tmp_path / "d.html").read_text()
    assert page.count("data:image/jpeg") == 3
    assert "<script>" not in page

    code, _, error = cli("review", repeated, "--out", repeated / "d.csv")
    assert code == 2
    assert "would later be read as data" in error


def test_labels_alone_cannot_be_reviewed(spoiled):
    with pytest.raises(InputError, match="nothing to check the labels against"):
        seatrial.review(spoiled)


def test_a_run_without_detections_raises_no_doubt(tmp_path, spoiled):
    assert seatrial.review(spoiled, write(tmp_path / "none.json", [])).doubts == []


@pytest.mark.parametrize("degrees", [0, 30, 90, 200])
def test_a_round_object_keeps_its_size_through_a_turn(degrees):
    turn = np.vstack([cv2.getRotationMatrix2D((50, 50), degrees, 2), [0, 0, 1]])
    assert carry_boxes(np.array([[40.0, 40, 20, 20]]), turn)[0] == pytest.approx([30, 30, 40, 40])


def test_with_many_rows_the_odds_are_those_of_logistic_regression():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(5000, 3))
    outcome = features @ [0.3, -1, 0] + 1 + rng.logistic(size=5000) > 0
    oracle = LogisticRegression(C=1e6).fit(features, outcome).decision_function(features)
    assert fit_log_odds(features, outcome) == pytest.approx(oracle, abs=0.03)


def test_labels_that_nothing_could_check_are_not_called_sound(cli, tmp_path):
    write(picture(tmp_path / "alone.png", ground(0, 64, 64)).with_suffix(".txt"), "0 0.5 0.5 0.2 0.2")
    _, out, _ = cli("review", tmp_path)
    assert "No label could be checked" in out
    assert "in doubt" not in out
