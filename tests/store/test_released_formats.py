"""What a release stored must open in every later one. Never regenerate these archives."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import seatrial


@pytest.fixture
def stored(tmp_path):
    """A study with its data. Its weights were rounded afterwards, to keep the archive small."""
    shutil.unpack_archive(Path(__file__).with_name("format1.tar.xz"), tmp_path, filter="data")
    return tmp_path


def within(old, new):
    """Whether all that was stored is still there. Later releases may add keys."""
    if isinstance(old, dict):
        return all(within(value, new[key]) for key, value in old.items())
    return all(map(within, old, new)) and len(old) == len(new) if isinstance(old, list) else old == new


def test_a_study_of_format_1_opens_whole(stored):
    before = json.loads((stored / "s.study/results.json").read_text())
    del before["report"]
    assert within(before, json.loads(json.dumps(seatrial.report(stored / "s.study").to_dict())))


def test_its_runs_are_not_trained_again_and_its_weights_predict_as_they_did(stored):
    pytest.importorskip("torch")
    assert [run.done for run in seatrial.run(stored / "s.toml", stored / "s.study", plan=True).runs] == [True]
    model = seatrial.load_model(stored / "s.study", device="cpu", precision="float32")
    found, expected = (
        model.detect(stored / "set/line000_000.jpg", 0.001),
        json.loads((stored / "found.json").read_text()),
    )
    np.testing.assert_allclose(found.xywh[:3], expected["xywh"], atol=0.05)
    np.testing.assert_allclose(found.score[:3], expected["score"], rtol=1e-3)
