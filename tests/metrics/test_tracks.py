import numpy as np
import pytest
from making import write

import seatrial
from seatrial import InputError
from seatrial.data.formats.mot import read_sequences
from seatrial.options.data import DataOptions


def mot(path, rows):
    return write(path, "".join(",".join(map(str, row)) + "\n" for row in rows))


def straight(frames, identity=1, confidence=1, class_id=-1):
    return [(frame, identity, 10, 10, 20, 20, confidence, class_id, 1) for frame in frames]


def voyage(folder, name, seed, tracker="run", noise=4, classes=False):
    """Vessels that cross, and a tracker that drifts, drops frames and changes ids."""
    number = int(name.rpartition("s")[2])
    rng = np.random.default_rng(number)
    truth = []
    for identity in range(1, 13 if classes else 7):
        start = rng.uniform(0, 80, 2)
        speed = rng.normal(0, 1.5, 2)
        is_usual = identity < 4 or not classes
        confidence = 1 if is_usual else rng.integers(2)
        class_id = 1 if is_usual else rng.choice([1, 2, 3, 6, 7, 8, 9, 12])
        for frame in range(rng.integers(1, 15), rng.integers(20, 41)):
            truth.append((frame, identity, *(start + frame * speed), 30, 25, confidence, class_id, 1))

    rng = np.random.default_rng([seed, number])
    tracks = []
    for frame, identity, *box, _, _, _ in truth:
        if rng.random() < 0.85 and frame != 17:
            changing_id = 10 * identity + frame // (9 + identity)
            tracks.append((frame, changing_id, *np.abs(box + rng.normal(0, noise, 4)), 0.9, -1, -1, -1))
    false_track = (44, 999, 0, 0, 9, 9, 0.5, -1, -1, -1)
    mot(folder / "truth" / name / "gt" / "gt.txt", truth)
    write(folder / "truth" / name / "seqinfo.ini", "[Sequence]\nseqLength=45\n")
    mot(folder / "trackers" / tracker / "data" / f"{name}.txt", [*tracks, false_track])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("benchmark", "classes"), [("MOT17", False), ("MOT17", True), ("MOT20", True)])
def test_scores_equal_trackeval(tmp_path, seed, benchmark, classes):
    trackeval = pytest.importorskip("trackeval")
    names = [f"{benchmark}-s{3 * seed + i}" for i in range(3)]
    for name in names:
        voyage(tmp_path, name, seed, classes=classes)
    config = {
        "GT_FOLDER": str(tmp_path / "truth"),
        "TRACKERS_FOLDER": str(tmp_path / "trackers"),
        "BENCHMARK": benchmark,
        "SKIP_SPLIT_FOL": True,
        "SEQ_INFO": dict.fromkeys(names),
    }
    dataset = trackeval.datasets.MotChallenge2DBox(config)
    sequences = {
        name: dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("run", name), "pedestrian") for name in names
    }
    expected = {}
    for metric in (trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()):
        expected |= metric.combine_sequences({name: metric.eval_sequence(data) for name, data in sequences.items()})
    score = seatrial.score(tmp_path / "truth", tmp_path / "trackers" / "run")
    for key in ("HOTA", "DetA", "AssA", "MOTA", "MOTP", "IDF1"):
        assert getattr(score, key.lower()) == pytest.approx(np.mean(expected[key]), abs=1e-9), key
    assert expected["IDSW"] > 0
    assert score.switches == expected["IDSW"]


def test_classes_of_ones_own_all_count(tmp_path):
    truth = mot(tmp_path / "gt" / "gt.txt", straight([1, 2], class_id=1) + straight([3, 4], 2, class_id=2))
    [sequence] = read_sequences(truth).values()
    assert sequence.counted.sum() == 2
    [sequence] = read_sequences(truth, DataOptions(format="mot")).values()
    assert sequence.counted.sum() == 4
    write(tmp_path / "gt" / "labels.txt", "boat\nbuoy\n")
    [sequence] = read_sequences(truth).values()
    assert sequence.counted.sum() == 4


@pytest.mark.parametrize(
    ("name", "expected"),
    [("TUD-Campus", (0.526462, 0.557659, 0.3914)), ("TUD-Stadtmitte", (0.564014, 0.644619, 0.3979))],
)
def test_real_sequences(shared, name, expected):
    alone = seatrial.score(shared / "tracking" / name / "gt.txt", shared / "tracking" / name / "test.txt")
    assert (alone.mota, alone.idf1, alone.hota) == pytest.approx(expected, abs=6e-5)
    assert seatrial.score(shared / "tracking", shared / "tracking").sequences[name].hota == pytest.approx(alone.hota)


def test_frames_from_zero(tmp_path):
    from_one = mot(tmp_path / "a.txt", straight([1, 2, 3]))
    from_zero = mot(tmp_path / "b.txt", straight([0, 1, 2]))
    score = seatrial.score(from_one, from_zero)
    assert score.hota == 1
    assert score.mota == 1
    assert score.idf1 == 1
    assert "shifted" in score.notes[0]
    with pytest.raises(InputError, match="from 0 or from 1"):
        seatrial.score(from_zero, from_one)


def test_bad_tracks_name_their_line(tmp_path):
    truth = mot(tmp_path / "s" / "gt.txt", straight([1, 2, 3]))
    write(tmp_path / "s" / "seqinfo.ini", "seqLength=3")
    for rows, cause in [
        (straight([1, 4]), "past"),
        (straight([1, 1]), "twice"),
        ([*straight([1]), (2, 1, "nan", 1, 1, 1)], "finite"),
    ]:
        with pytest.raises(InputError, match=rf"p\.txt:2: .*{cause}"):
            seatrial.score(truth, mot(tmp_path / "p.txt", rows))


def test_boxes_marked_zero_do_not_count_and_no_tracks_score_zero(tmp_path):
    truth = mot(tmp_path / "t.txt", straight([1, 2]) + straight([3, 4], 2, confidence=0))
    assert seatrial.score(truth, mot(tmp_path / "p.txt", straight([1, 2, 3]))).mota == 1
    nothing = seatrial.score(truth, mot(tmp_path / "none.txt", []))
    assert nothing.hota == 0
    assert nothing.mota == 0
    assert nothing.idf1 == 0
    assert nothing.motp is None


def test_the_same_files_as_boxes(tmp_path):
    truth = mot(tmp_path / "t.txt", straight([1, 3]))
    detections = mot(tmp_path / "p.txt", straight([1, 2], -1, 0.9))
    score = seatrial.score(truth, detections, task="boxes")
    assert score.images == 3
    assert score.precision == 0.5
    assert score.recall == 0.5


def test_compare_resamples_sequences(tmp_path):
    for number in range(9):
        for seed in range(3):
            voyage(tmp_path, f"s{number}", seed, f"steady{seed}", noise=1)
            voyage(tmp_path, f"s{number}", seed, f"shaky{seed}", noise=5)
    models = {name: tmp_path / "trackers" / f"{name}*" for name in ("steady", "shaky")}
    result = seatrial.compare(tmp_path / "truth", models, metric="idf1", resamples=200)
    assert result.groups == 9
    assert result.unit == "sequence"
    assert result.pairs[0].verdict == "better"
