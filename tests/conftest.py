import os
import sys
import tempfile
from pathlib import Path

import pytest

os.environ["YOLO_OFFLINE"] = "true"
os.environ.setdefault("YOLO_CONFIG_DIR", tempfile.gettempdir())
# Ray reads these when it is first imported, by whichever test. The second keeps every Ray process on loopback.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers share the cores
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"


SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    """Sixty synthetic frames of 64 px in twenty lines, without splits."""
    from seatrial.synthetic import draw_survey

    folder = tmp_path_factory.mktemp("survey")
    draw_survey(folder, lines=20, frames=3, size=64, seed=0)
    return folder


@pytest.fixture(scope="session")
def learned(survey, tmp_path_factory):
    """The folder and result of a run that finds things. The scores of a shorter one tie to within rounding."""
    pytest.importorskip("torch")
    import seatrial

    folder = tmp_path_factory.mktemp("learned")
    easy = {"epochs": 45, "batch": 8, "nominal_batch": 8, "mosaic": 0, "scale": 0.1, "saturation": 0, "size": 96}
    return folder, seatrial.train(
        survey, "yolov8n", folder, device="cpu", frangi="global", merge={"thing": ["mine", "tyre"]}, **easy
    )


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process. Returns its exit code, standard output and standard error."""
    from seatrial.cli import main

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["seatrial", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run
