from pathlib import Path
from typing import Any

from seatrial.api.load_predictions import load_predictions
from seatrial.auditing.splitting import SplitSettings
from seatrial.data.align import align
from seatrial.data.fingerprint import fingerprint
from seatrial.data.loading import Data, LoadOptions, load_sound
from seatrial.files import PathLike
from seatrial.messages import InputError, collected_notes
from seatrial.metrics.matching import Rules
from seatrial.metrics.scores import Score, score_images
from seatrial.records import Record
from seatrial.store.locking import claimed
from seatrial.store.runs import RunFolder, View
from seatrial.study.protocol import settle
from seatrial.training.recipe import Machine
from seatrial.training.runs import Job, Trainer, record_for
from seatrial.training.setup import setup_of


class Training(Record):
    images_per_second: float
    seconds: float
    best_epoch: int
    epochs: int
    """How many were run."""
    validation: Score
    weights: str
    notes: list[str]


def train(
    data: Data,
    model: str,
    out: PathLike,
    *,
    seed: int = 0,
    group: str | None = None,
    group_by: str | None = None,
    device: str | None = None,
    compile: bool | None = None,
    memory: float | None = None,
    threads: int | None = None,
    **settings: Any,
) -> Training:
    """Train one model with one seed. `settings` are a study's `[train]` keys and the options of `load`."""
    loading: Any = {key: settings.pop(key) for key in LoadOptions.__annotations__ if key in settings}
    folder = RunFolder(Path(out).expanduser())
    if seed < 0:
        raise InputError("The seed must be 0 or more.")
    with collected_notes() as notes:
        setup, loaded = setup_of({**settings, "model": model}, Path(), "train"), load_sound(data, **loading)
        with claimed(folder.path, folder.record_file.name):
            protocol = settle(loaded, group, group_by, SplitSettings(), folder.path / "split.json")
            [dataset] = protocol.folds
            wanted = (("val", View()), ("test", View()))
            job = Job(dataset, setup, record_for(setup, seed, fingerprint(dataset)), folder, setup.model, wanted)
            Trainer(Machine(device, compile, memory, threads=threads)).complete(job)
            protocol.save(folder.path / "split.json")
        record = folder.read()
        assert record
        if not (outcome := record.outcome):
            raise InputError(f"{setup.model}: {record.diverged}")
        found = align(load_predictions(folder.predictions("val")), dataset, "val")
        validation = score_images(dataset, found, dataset.in_split("val"), Rules())
    return Training(
        images_per_second=outcome.images_per_second,
        seconds=outcome.seconds,
        best_epoch=outcome.best_epoch,
        epochs=len(outcome.history),
        validation=validation,
        weights=str(folder.weights),
        notes=notes,
    )
