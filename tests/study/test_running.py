import json
import shutil
import subprocess
import sys
import time

import pytest
from making import digest, results, write, yolo

import seatrial
from seatrial import InputError
from seatrial.store.locking import claimed

LINE = "0 0.5 0.5 0.2 0.2"
HOSTILE = "<script>alert(1)</script>"


def study_file(folder, data, seeds=(1, 2), more=""):
    pytest.importorskip("torch")
    return write(
        folder / "s.toml",
        f"data = '{data}'\nseeds = {list(seeds)}\nresamples = 64\n{more}\n"
        "[train]\nmodel = 'yolo11n'\nepochs = 1\nsize = 64\n[entries.a]\n[entries.b]\nmosaic = 0\n",
    )


def stamps(folder):
    return {file.parent.name: file.stat().st_mtime_ns for file in folder.glob("runs/*/weights.safetensors")}


def test_running_again_does_only_what_is_missing_or_changed(survey, tmp_path):
    data, out = shutil.copytree(survey, tmp_path / "set"), tmp_path / "out"
    before, settings = digest(data), "[split]\nfractions = [2, 1, 2]"
    first = seatrial.run(study_file(tmp_path, data, more=settings), out)
    made = stamps(out)
    assert (len(made), first.comparison.looks, first.comparison.images) == (4, 1, 24)
    assert seatrial.run(tmp_path / "s.toml", out) == first
    assert stamps(out) == made
    assert digest(data) == before

    more_seeds = seatrial.run(study_file(tmp_path, data, (1, 2, 3), settings), out)
    assert (len(stamps(out)), more_seeds.comparison.looks) == (6, 2)
    assert made.items() <= stamps(out).items()

    write(data / "line000_000.txt", LINE)
    relabelled = seatrial.run(study_file(tmp_path, data, (1,), settings), out)
    assert (len(stamps(out)), relabelled.comparison.looks) == (8, 1)


def test_a_study_survives_kill_9(survey, tmp_path):
    study, out = study_file(tmp_path, survey), tmp_path / "out"
    process = subprocess.Popen([sys.executable, "-m", "seatrial", "run", study, "--out", out])
    while len(list(out.glob("runs/*/run.json"))) < 2 and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    assert process.wait() != 0
    assert seatrial.run(study, out).comparison == seatrial.run(study, tmp_path / "unbroken").comparison


def test_folds_test_every_image(survey, tmp_path):
    result = seatrial.run(study_file(tmp_path, survey, (1,), "[split]\nfolds = 2"), tmp_path / "out")
    assert (result.comparison.folds, result.comparison.images) == (2, 60)
    runs = result.entries["a"].runs
    assert result.comparison.models["a"].mean == pytest.approx((runs[0].test.map + runs[1].test.map) / 2)


@pytest.fixture
def elsewhere(tmp_path):
    """A study of predictions made elsewhere, on splits with one leak."""
    images = {"train/a.png": LINE, "train/b.png": LINE, "val/v.png": LINE} | {f"test/{i}.png": LINE for i in range(12)}
    data = yolo(tmp_path / "set", images, [HOSTILE])
    shutil.copy(data / "train/a.png", data / "test/0.png")
    for name, hits in {"good": (12, 11), "poor": (2, 3)}.items():
        for seed, count in enumerate(hits):
            write(tmp_path / f"{name}{seed}.json", results(*[(i, 0, [40, 40, 20, 20], 0.9) for i in range(count)]))
    entries = f"[entries.'{HOSTILE}']\npredictions = 'good*.json'\n[entries.poor]\npredictions = 'poor*.json'"
    return write(tmp_path / "s.toml", f"data = 'set'\nmetric = 'recall'\n{entries}")


def test_the_report_leads_with_the_verdict_and_keeps_names_as_text(elsewhere, tmp_path):
    result = seatrial.run(elsewhere, tmp_path / "out")
    assert (result.comparison.pairs[0].verdict, result.comparison.leaked_images) == ("better", ["test/0.png"])
    page = (tmp_path / "out/report.html").read_text()
    assert "<h1>&lt;script&gt;alert(1)&lt;/script&gt; is better than poor, by 0.818 recall" in page
    assert page.count("<svg") == 2
    assert "<script" not in page
    assert "src=" not in page

    moved = shutil.move(tmp_path / "out", tmp_path / "moved")
    (tmp_path / "moved/report.html").unlink()
    assert seatrial.report(moved).comparison == result.comparison
    assert (tmp_path / "moved/report.html").read_text() == page


def test_refusals(elsewhere, tmp_path):
    with pytest.raises(InputError, match="holds other files"):
        seatrial.run(elsewhere, tmp_path / "set")
    with claimed(tmp_path / "busy", "manifest.json"), pytest.raises(InputError, match="another seatrial command"):
        seatrial.run(elsewhere, tmp_path / "busy")
    write(tmp_path / "newer/manifest.json", json.dumps({"format": 99}))
    with pytest.raises(InputError, match="newer seatrial"):
        seatrial.run(elsewhere, tmp_path / "newer")
    with pytest.raises(InputError, match="must fix the splits"):
        seatrial.run(write(elsewhere, elsewhere.read_text() + "\n[split]\nfolds = 2"), tmp_path / "out")
