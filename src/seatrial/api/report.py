from pathlib import Path

from seatrial.files import PathLike, write
from seatrial.messages import InputError
from seatrial.reporting.page import render
from seatrial.reporting.results import StudyResult
from seatrial.store.format import read_versioned
from seatrial.store.studies import StudyFolder


def report(study: PathLike) -> StudyResult:
    """Draw the report of a finished study again, from its folder alone."""
    folder = StudyFolder(Path(study).expanduser())
    if not folder.results_file.is_file():
        raise InputError(f"{folder.path}: there is no finished study here. `seatrial run` makes or finishes one.")
    result = read_versioned(folder.results_file, StudyResult)
    result.report = str(folder.report)
    write(folder.report, render(result))
    return result
