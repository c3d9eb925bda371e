import contextlib
import io

import numpy as np
import pytest
from making import coco, results, write
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import seatrial

TWELVE = [
    *("map", "map50", "map75", "map_small", "map_medium", "map_large"),
    *("mar1", "mar10", "mar100", "mar_small", "mar_medium", "mar_large"),
]


def check(truth_file, predictions_file):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(truth_file))
        truth.dataset.setdefault("info", {})
        oracle = COCOeval(truth, truth.loadRes(str(predictions_file)), "bbox")
        oracle.evaluate()
        oracle.accumulate()
        oracle.summarize()
    score = seatrial.score(truth_file, predictions_file)
    for key, expected in zip(TWELVE, oracle.stats, strict=True):
        assert getattr(score, key) == (None if expected == -1 else pytest.approx(expected, abs=1e-9)), key
    for own, expected in zip(score.classes.values(), oracle.eval["precision"][..., 0, 2].mean((0, 1)), strict=True):
        assert own.map == (None if expected == -1 else pytest.approx(expected, abs=1e-9))

    judged = [e for e in oracle.evalImgs if e and e["aRng"] == oracle.params.areaRng[0]]
    outcomes = [
        bool(matched)
        for e in judged
        for matched, ignored, confidence in zip(e["dtMatches"][0], e["dtIgnore"][0], e["dtScores"], strict=True)
        if confidence >= 0.25 and not ignored
    ]
    assert (score.true_positives, score.false_positives) == (outcomes.count(True), outcomes.count(False))
    return score


@pytest.mark.parametrize(("name", "published"), [("seadronessee", 0.3916125251), ("coco100", 0.5045806987)])
def test_real_data(shared, name, published):
    score = check(shared / name / "truth.json", shared / name / "predictions.json")
    assert score.map == pytest.approx(published, abs=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_crowds_ties_and_empty_images(tmp_path, seed):
    """Boxes on a coarse grid give tied overlaps, overlaps right on a threshold and areas right on a limit."""
    rng = np.random.default_rng(seed)
    images = rng.permutation(50)[: rng.integers(2, 9)].tolist()

    def box():
        return [*(8 * rng.integers(0, 5, 2)).tolist(), *rng.choice([0, 16, 32, 32, 40, 64, 96, 96, 128], 2).tolist()]

    truth = []
    for _ in range(rng.integers(1, 40)):
        bbox = box()
        fields = {"iscrowd": int(rng.random() < 0.15), "area": bbox[2] * bbox[3] * rng.choice([1, 1, 0.6])}
        truth.append((int(rng.choice(images[1:])), int(rng.choice([1, 5])), bbox, fields))
    found = [(image, category, bbox) for image, category, bbox, _ in truth if rng.random() < 0.7]
    found += [
        (int(rng.choice(images)), category, box()) for category in (1, 5, 9) for _ in range(rng.choice([1, 30, 250]))
    ]
    scores = rng.integers(1, 6, len(found)) / 5 + rng.choice([0, 0, 1e-12], len(found))
    check(
        write(tmp_path / "truth.json", coco(truth, images, {1: "a", 5: "b", 9: "c"})),
        write(tmp_path / "found.json", results(*[(*found[i], scores[i]) for i in rng.permutation(len(found))])),
    )
