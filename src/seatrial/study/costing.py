"""What each entry costs to run. It is measured once for each machine, and then kept."""

from collections.abc import Mapping

import numpy as np

from seatrial.data.images import read_picture
from seatrial.files import read_record, write_record
from seatrial.inference.costs import Cost
from seatrial.progress import tracked
from seatrial.reporting.results import EntryResult
from seatrial.stats.box_comparison import Trial
from seatrial.store.runs import RunFolder
from seatrial.store.studies import StudyFolder
from seatrial.study.spec import Study

_SECONDS = 0.5


def add_costs(
    study: Study, entries: Mapping[str, EntryResult], trial: Trial, folder: StudyFolder, device: str | None
) -> None:
    """On the test picture of median size, with nothing else running."""
    runs = {name: run for name, own in entries.items() for run in reversed(own.runs) if run.training}
    if not runs:
        return
    from seatrial.inference.profiling import cost_of
    from seatrial.models.devices import describe, pick_device
    from seatrial.models.weights import load_weights

    known = read_record(folder.costs_file, dict[str, Cost]) if folder.costs_file.exists() else {}
    place, images = pick_device(device), trial.part.images
    file = images.file[np.argsort(images.size.prod(1), kind="stable")[len(images) // 2]]
    for name, run in tracked("Profiling", runs.items(), len(runs)):
        setup, view = study.trained[name].setup, study.trained[name].view
        if (key := f"{run.source}{view.ending} on {describe(place)}") not in known:
            detector, card = load_weights(RunFolder(folder.path / run.source).weights, place, setup.code)
            picture = np.asarray(read_picture(file, card.white))
            known[key] = cost_of(detector, card.viewing(view), picture, setup.recipe.precision, _SECONDS)
            write_record(folder.costs_file, known)
        entries[name].cost = known[key]
