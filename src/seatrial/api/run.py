from pathlib import Path

from seatrial.files import PathLike
from seatrial.reporting.results import StudyResult
from seatrial.study.running import run_study
from seatrial.study.spec import read_study
from seatrial.training.recipe import Machine


def run(
    study: PathLike,
    out: PathLike | None = None,
    *,
    device: str | None = None,
    compile: bool | None = None,
    memory: float | None = None,
) -> StudyResult:
    """Train every entry of a study file over its seeds, compare them and write the report.

    The study folder is `NAME.study` in the working folder unless `out` names one. Running again does
    only what is missing or changed.
    """
    spec = read_study(Path(study).expanduser())
    return run_study(spec, Path(out or f"{spec.name}.study").expanduser(), Machine(device, compile, memory))
