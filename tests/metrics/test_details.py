import json

import numpy as np
import pytest
from making import coco, results, write
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, confusion_matrix

import seatrial

BOX = [10, 10, 20, 20]
FAR = [500, 500, 20, 20]


def make_ranking(tmp_path, hit, scores, name="t", first=0):
    """One image for each detection, which lies on a true box where `hit` says so."""
    images = range(first, first + len(hit))
    truth = write(
        tmp_path / f"{name}.json", coco([(i, 1, BOX) for i, is_hit in zip(images, hit, strict=True) if is_hit], images)
    )
    return truth, results(*[(i, 1, BOX, float(score)) for i, score in zip(images, scores, strict=True)])


@pytest.mark.parametrize("seed", range(4))
def test_auprc_and_calibration_equal_scikit_learn(tmp_path, seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(0, 300, 400) / 300 + 1e-4
    hit = rng.random(400) < scores**2
    truth, detections = make_ranking(tmp_path, hit, scores)
    details = seatrial.score(truth, write(tmp_path / "p.json", detections), details=True, confidence=0).details
    assert details.auprc == pytest.approx(average_precision_score(hit, scores))
    bins = [(score_bin.precision, score_bin.mean_score) for score_bin in details.calibration.bins]
    np.testing.assert_allclose(bins, np.transpose(calibration_curve(hit, scores, n_bins=10, strategy="uniform")))
    assert details.pooled_curve.false_alarms_per_image[-1] == (~hit).mean()
    assert len(details.pooled_curve.score) <= 200


def test_thresholds_come_from_validation_and_are_reported_on_test(tmp_path):
    (tmp_path / "set").mkdir()
    _, on_val = make_ranking(tmp_path / "set", [1, 1, 0, 1, 0, 0], [0.9, 0.8, 0.7, 0.6, 0.5, 0.4], "val")
    _, on_test = make_ranking(tmp_path / "set", [1] * 20 + [0] * 10, [0.85] * 10 + [0.65] * 15 + [0.1] * 5, "test", 100)
    test_file = write(tmp_path / "p.json", on_test)
    val_file = write(tmp_path / "v.json", on_val)
    details = seatrial.score(tmp_path / "set", test_file, validation=val_file).details
    best = details.operating_points["best_f1"]
    floor = details.operating_points["at_precision_floor"]
    assert best.threshold == 0.6
    assert best.precision.value == 0.8
    assert best.recall.value == 1
    assert floor.threshold == 0.8
    assert floor.precision.value == 1
    assert floor.recall.value == 0.5
    assert 0.8 < best.recall.low < 1
    assert best.recall.high == pytest.approx(1)
    # Wilson's interval for 10 of 20.
    assert floor.recall.low == pytest.approx(0.3, abs=0.03)
    assert floor.recall.high == pytest.approx(0.7, abs=0.03)
    both_file = write(tmp_path / "both.json", on_val + on_test)
    assert seatrial.score(tmp_path / "set", both_file, details=True).details == details
    assert "threshold chosen on the rest" in seatrial.score(tmp_path / "set", test_file, details=True).notes[-1]


def test_details_of_no_predictions(tmp_path):
    details = seatrial.score(
        write(tmp_path / "t.json", coco([(1, 1, BOX)])), write(tmp_path / "p.json", []), details=True
    ).details
    assert details.auprc == 0
    assert details.operating_points["best_f1"] is None
    assert details.confusion == [[0, 1], [0, 0]]


def test_confusion_equals_scikit_learn(tmp_path):
    true, predicted = np.random.default_rng(0).integers(4, size=(2, 200)).tolist()
    true, predicted = zip(*[pair for pair in zip(true, predicted, strict=True) if pair != (3, 3)], strict=True)
    truth = coco([(i, k, BOX) for i, k in enumerate(true) if k < 3], range(len(true)), dict(enumerate("abc")))
    detections = results(*[(i, k, BOX, 0.9) for i, k in enumerate(predicted) if k < 3], (0, 0, FAR, 0.1))
    score = seatrial.score(write(tmp_path / "t.json", truth), write(tmp_path / "p.json", detections), details=True)
    assert score.details.confusion == confusion_matrix(true, predicted).tolist()


def test_tide_on_real_data(shared):
    """Many scores are tied here, and TIDE puts its errors first among equals."""
    errors = seatrial.score(
        shared / "seadronessee/truth.json", shared / "seadronessee/predictions.json", details=True
    ).details.errors
    assert [100 * kind.ap_lost for kind in errors.values()] == pytest.approx(
        [3.79, 7.60, 0.31, 0, 0.31, 12.97], abs=0.02
    )


def make_noisy_run(tmp_path, seed):
    """Crowded images, with detections that are misplaced, misnamed, doubled or false."""
    rng = np.random.default_rng(seed)
    boxes = [
        (i, int(rng.integers(3)), rng.uniform([0, 0, 20, 20], [200, 200, 60, 60]).tolist())
        for i in range(20)
        for _ in range(7)
    ]
    detections = []
    for image, label, xywh in boxes:
        for _ in range(rng.integers(3)):
            predicted_label = label if rng.random() < 0.8 else int(rng.integers(3))
            jitter = rng.normal(0, rng.choice([1, 5, 30]), 4)
            detections.append((image, predicted_label, np.abs(xywh + jitter).tolist(), rng.random()))
    truth_file = write(tmp_path / "t.json", coco(boxes, range(20), dict(enumerate("abc"))))
    return boxes, detections, truth_file, write(tmp_path / "p.json", results(*detections))


@pytest.mark.parametrize("seed", range(3))
def test_error_kinds_equal_tidecv(tmp_path, seed):
    tidecv = pytest.importorskip("tidecv")
    boxes, detections, truth, predictions = make_noisy_run(tmp_path, seed)
    true_data = tidecv.Data("truth")
    predicted_data = tidecv.Data("predicted")
    for box in boxes:
        true_data.add_ground_truth(*box)
    for image, label, box, score in detections:
        predicted_data.add_detection(image, label, score, box)
    tide = tidecv.TIDE()
    run = tide.evaluate(true_data, predicted_data, name="run")
    errors = seatrial.score(truth, predictions, details=True).details.errors
    assert [kind.count for kind in errors.values()] == [len(run.error_dict[kind]) for kind in tide._error_types]
    expected = list(tide.get_main_errors()["run"].values())
    assert [100 * kind.ap_lost for kind in errors.values()] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_ultralytics_rules_equal_its_validator(tmp_path, seed):
    torch = pytest.importorskip("torch")
    detect = pytest.importorskip("ultralytics.models.yolo.detect")
    from ultralytics.utils.metrics import ap_per_class

    boxes, detections, truth, predictions = make_noisy_run(tmp_path, seed)
    validator = detect.DetectionValidator(save_dir=tmp_path)
    detections.sort(key=lambda detection: (detection[0], -detection[3]))  # by image, and then best first

    def to_batch(rows, image):
        in_image = [row for row in rows if row[0] == image]
        labels = torch.tensor([label for _, label, *_ in in_image])
        xywh = torch.tensor([xywh for _, _, xywh, *_ in in_image]).reshape(-1, 4)
        return {"cls": labels, "bboxes": torch.cat([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]], 1)}

    hits = [validator._process_batch(to_batch(detections, image), to_batch(boxes, image))["tp"] for image in range(20)]
    _, labels, _, scores = map(np.array, zip(*detections, strict=True))
    true_labels = np.array([label for _, label, _ in boxes])
    _, _, precision, recall, _, ap, *_ = ap_per_class(np.concatenate(hits), scores, labels, true_labels)
    score = seatrial.score(truth, predictions, rules="ultralytics")
    assert score.map == pytest.approx(ap.mean(), abs=1e-9)
    assert score.map50 == pytest.approx(ap[:, 0].mean(), abs=1e-9)
    assert score.precision == pytest.approx(precision.mean(), abs=1e-9)
    assert score.recall == pytest.approx(recall.mean(), abs=1e-9)
    assert json.loads(json.dumps(score.to_dict()))["map"] == score.map


def test_ultralytics_gave_a_perfect_detector_0_995_until_it_took_cocos_steps(tmp_path):
    box = (0, 1, [10, 10, 30, 30])
    truth = write(tmp_path / "truth.json", coco([box], [0], {1: "boat"}))
    found = write(tmp_path / "found.json", results((*box, 0.9)))
    assert seatrial.score(truth, found, rules="ultralytics").map == 1
    assert seatrial.score(truth, found, rules="ultralytics-8.4.190").map == pytest.approx(0.995)
