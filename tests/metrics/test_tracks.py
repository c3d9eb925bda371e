import numpy as np
import pytest
from making import write

import seatrial
from seatrial import InputError


def mot(path, rows):
    return write(path, "".join(",".join(map(str, row)) + "\n" for row in rows))


def straight(frames, identity=1, confidence=1):
    return [(frame, identity, 10, 10, 20, 20, confidence, 1, 1) for frame in frames]


def voyage(folder, name, seed, tracker="run", noise=4):
    """Vessels that cross, and a tracker that drifts, drops frames and changes ids."""
    rng, truth, found = np.random.default_rng(int(name[1:])), [], []
    for identity in range(1, 7):
        start, speed = rng.uniform(0, 80, 2), rng.normal(0, 1.5, 2)
        truth += [
            (f, identity, *(start + f * speed), 30, 25, 1, 1, 1)
            for f in range(rng.integers(1, 15), rng.integers(20, 41))
        ]
    rng = np.random.default_rng([seed, int(name[1:])])
    for frame, identity, *box, _, _, _ in truth:
        if rng.random() < 0.85 and frame != 17:
            found.append(
                (
                    frame,
                    10 * identity + frame // (9 + identity),
                    *np.abs(box + rng.normal(0, noise, 4)),
                    0.9,
                    -1,
                    -1,
                    -1,
                )
            )
    mot(folder / "truth" / name / "gt" / "gt.txt", truth)
    write(folder / "truth" / name / "seqinfo.ini", "[Sequence]\nseqLength=45\n")
    mot(folder / "trackers" / tracker / "data" / f"{name}.txt", [*found, (44, 99, 0, 0, 9, 9, 0.5, -1, -1, -1)])


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_trackeval(tmp_path, seed):
    trackeval = pytest.importorskip("trackeval")
    names = [f"s{3 * seed + i}" for i in range(3)]
    for name in names:
        voyage(tmp_path, name, seed)
    folders = {"GT_FOLDER": str(tmp_path / "truth"), "TRACKERS_FOLDER": str(tmp_path / "trackers")}
    dataset = trackeval.datasets.MotChallenge2DBox(folders | {"SKIP_SPLIT_FOL": True, "SEQ_INFO": dict.fromkeys(names)})
    data = {
        name: dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("run", name), "pedestrian") for name in names
    }
    expected = {}
    for metric in (trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()):
        expected |= metric.combine_sequences({name: metric.eval_sequence(own) for name, own in data.items()})
    score = seatrial.score(tmp_path / "truth", tmp_path / "trackers" / "run")
    for key in ("HOTA", "DetA", "AssA", "MOTA", "MOTP", "IDF1"):
        assert getattr(score, key.lower()) == pytest.approx(np.mean(expected[key]), abs=1e-9), key
    assert score.switches == expected["IDSW"] > 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [("TUD-Campus", (0.526462, 0.557659, 0.3914)), ("TUD-Stadtmitte", (0.564014, 0.644619, 0.3979))],
)
def test_real_sequences(shared, name, expected):
    alone = seatrial.score(shared / "tracking" / name / "gt.txt", shared / "tracking" / name / "test.txt")
    assert (alone.mota, alone.idf1, alone.hota) == pytest.approx(expected, abs=6e-5)
    assert seatrial.score(shared / "tracking", shared / "tracking").sequences[name].hota == pytest.approx(alone.hota)


def test_frames_from_zero(tmp_path):
    from_one, from_zero = mot(tmp_path / "a.txt", straight([1, 2, 3])), mot(tmp_path / "b.txt", straight([0, 1, 2]))
    score = seatrial.score(from_one, from_zero)
    assert (score.hota, score.mota, score.idf1) == (1, 1, 1)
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
    assert (nothing.hota, nothing.mota, nothing.idf1, nothing.motp) == (0, 0, 0, None)


def test_the_same_files_as_boxes(tmp_path):
    truth, found = mot(tmp_path / "t.txt", straight([1, 3])), mot(tmp_path / "p.txt", straight([1, 2], -1, 0.9))
    score = seatrial.score(truth, found, task="boxes")
    assert (score.images, score.precision, score.recall) == (3, 0.5, 0.5)


def test_compare_resamples_sequences(tmp_path):
    for number in range(9):
        for seed in range(2):
            voyage(tmp_path, f"s{number}", seed, f"steady{seed}", noise=1)
            voyage(tmp_path, f"s{number}", seed, f"shaky{seed}", noise=5)
    models = {name: tmp_path / "trackers" / f"{name}*" for name in ("steady", "shaky")}
    result = seatrial.compare(tmp_path / "truth", models, metric="idf1", resamples=200)
    assert (result.groups, result.unit, result.pairs[0].verdict) == (9, "sequence", "better")
