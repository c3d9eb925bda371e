import json
import subprocess
import sys

import pytest
from making import fleet

import seatrial


def test_json_is_the_apis_result(cli, tmp_path):
    truth, found = fleet(tmp_path), tmp_path / "good0.json"
    code, out, _ = cli("score", truth, found, "--json", "--merge", "all=boat,2")
    assert (code, json.loads(out)) == (0, seatrial.score(truth, found, merge={"all": ["boat", "buoy"]}).to_dict())


def test_compare_takes_globs_or_the_files_that_a_shell_made_of_them(cli, tmp_path):
    words = [
        f"good={tmp_path}/good*.json",
        f"poor={tmp_path}/poor0.json",
        tmp_path / "poor1.json",
        tmp_path / "poor2.json",
    ]
    _, out, _ = cli("compare", fleet(tmp_path, seeds=4), *words, "--resamples", 100, "--json")
    assert [model["runs"] for model in json.loads(out)["models"].values()] == [4, 3]
    assert "good is better than poor" in cli("compare", tmp_path / "truth.json", *words)[1]


def test_tables_show_names_as_they_are(cli, survey, tmp_path):
    for words in (["audit", survey], ["split", survey, "--out", tmp_path / "out"]):
        code, out, _ = cli(*words, "--names", "[bold]mine,\x1b[2Jtyre")
        assert code == 0
        assert "[bold]mine" in out
        assert "\x1b" not in out


def test_train_predict_score(cli, survey, tmp_path):
    pytest.importorskip("torch")
    recipe = ["--epochs", 1, "--size", 64, "--set", "mosaic=0.5"]
    code, out, _ = cli("train", survey, "--model", "yolo11n", "--out", tmp_path / "run", *recipe, "--json")
    assert (code, json.loads(out)["best_epoch"]) == (0, 1)
    assert cli("predict", tmp_path / "run", survey, "--out", tmp_path / "p.json")[0] == 0
    assert "60 images" in cli("score", survey, tmp_path / "p.json")[1]


@pytest.mark.parametrize(
    "words",
    [
        ["score", "absent.json", "p.json"],
        ["score", "truth.json", "absent.json"],
        ["score", "good0.json", "truth.json"],
        ["score", "truth.json", "good0.json", "--split", "test"],
        ["score", "truth.json", "good0.json", "--iou", "50"],
        ["compare", "truth.json", "good0.json", "poor0.json"],
        ["compare", "truth.json", "a=good0.json"],
        ["split", "truth.json", "--out", "out", "--fractions", "1,2"],
        ["split", "truth.json", "--out", "truth.json/out"],
        ["train", "truth.json", "--model", "yolo11n", "--out", "out"],
        ["train", "truth.json", "--model", "yolo11n", "--out", "out", "--set", "epoks=1"],
        ["predict", ".", ".", "--out", "p.json"],
        ["run", "truth.json"],
        ["report", "."],
    ],
    ids=" ".join,
)
def test_bad_input_exits_with_2(cli, tmp_path, monkeypatch, words):
    fleet(tmp_path)
    monkeypatch.chdir(tmp_path)
    code, out, error = cli(*words)
    assert (code, out) == (2, "")
    assert error.splitlines()[-1].startswith("Error: ")


def test_scoring_needs_no_torch_and_training_names_the_extra(survey, tmp_path):
    fleet(tmp_path)
    program = f"""
import sys
sys.modules.update(torch=None, safetensors=None, psutil=None)
import seatrial
seatrial.compare("truth.json", dict(good="good*.json", poor="poor*.json"), resamples=50)
seatrial.audit({str(survey)!r})
seatrial.train({str(survey)!r}, "yolo11n", "out")
"""
    finished = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert "InputError: This needs the `train` extra" in finished.stderr
