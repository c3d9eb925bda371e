import os
import sys
import tempfile
from pathlib import Path

import pytest

os.environ["YOLO_OFFLINE"] = "true"
os.environ.setdefault("YOLO_CONFIG_DIR", tempfile.gettempdir())


SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    """Sixty synthetic frames of 64 px in twenty lines, without splits."""
    from seatrial.data.synthetic import draw_survey

    folder = tmp_path_factory.mktemp("survey")
    draw_survey(folder, lines=20, frames=3, size=64, seed=0)
    return folder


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
