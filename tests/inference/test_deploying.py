import pytest

pytest.importorskip("torch")
pytest.importorskip("onnxscript")

import json
import subprocess
import sys

import numpy as np
from making import write

import seatrial
from seatrial import InputError


def test_an_exported_model_finds_the_same_boxes_without_torch(survey, tmp_path, cli):
    seatrial.train(survey, "yolov8n", tmp_path / "run", epochs=12, size=64, nominal_batch=16, frangi="global")
    assert cli("export", tmp_path / "run")[0] == 0
    exported, image = tmp_path / "run/weights.onnx", survey / "line000_000.jpg"
    assert b"site-packages" not in exported.read_bytes()
    expected = seatrial.load_model(tmp_path / "run", precision="float32", flip=True).detect(image, 0.001)
    program = "import sys; from seatrial.cli import app; app(standalone_mode=False); assert 'torch' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", program, "predict", exported, image, "--flip", "--out", tmp_path / "a.json"], check=True
    )
    found = seatrial.load_predictions(tmp_path / "a.json").detections
    assert len(expected) > 3
    np.testing.assert_allclose(found.xywh[:3], expected.xywh[:3], atol=0.02)
    np.testing.assert_allclose(found.score[:3], expected.score[:3], atol=1e-4)
    assert seatrial.profile(exported, onnx_threads=1).parameters == 3_011_238
    with pytest.raises(InputError, match="long side of 64"):
        seatrial.export(tmp_path / "run", shape=(128, 64))
    with pytest.raises(InputError, match="not a file that `seatrial export` wrote"):
        seatrial.load_model(write(tmp_path / "other.onnx", "nonsense"))


def test_profile_gives_the_floating_objects_papers_size(cli):
    code, out, _ = cli("profile", "yolo26n", "--classes", 8, "--size", 320, "--json")
    cost = json.loads(out)
    assert (code, cost["parameters"], cost["gflops"]) == (0, 2_506_920, pytest.approx(5.63 / 4, abs=0.01))
    assert cost["megabytes"] == pytest.approx(10.1, abs=0.1)
    assert cost["megabytes"] / 2 < cost["peak_memory_mb"] < 5 * cost["megabytes"]
    assert 0 < cost["latency_ms"] <= cost["latency_p95_ms"]


def test_models_lists_models_and_changes(cli):
    code, out, _ = cli("models")
    assert (code, "2,624,080" in out, "+mcattn" in out, "rt-detr" in out) == (0, True, True, True)
