from pathlib import Path
from typing import Any

from seatrial.api.load_predictions import load_predictions
from seatrial.auditing.splitting import SplitSettings
from seatrial.data.align import align
from seatrial.data.loading import Data, LoadOptions, load_sound
from seatrial.files import PathLike
from seatrial.messages import InputError, collected_notes
from seatrial.metrics.matching import Rules
from seatrial.metrics.scores import Score, score_images
from seatrial.models.catalog import check_name
from seatrial.records import Record
from seatrial.store.locking import claimed
from seatrial.store.runs import RunFolder
from seatrial.study.protocol import settle
from seatrial.training.recipe import Machine, Recipe
from seatrial.training.runs import Trainer, require_torch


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
    **settings: Any,
) -> Training:
    """Train one model with one seed. `settings` are a study's `[train]` keys and the options of `load`."""
    loading: Any = {key: settings.pop(key) for key in LoadOptions.__annotations__ if key in settings}
    recipe, folder = Recipe.of(settings, "train"), RunFolder(Path(out).expanduser())
    check_name(model)
    if seed < 0:
        raise InputError("The seed must be 0 or more.")
    require_torch()
    with collected_notes() as notes:
        loaded = load_sound(data, **loading)
        with claimed(folder.path, folder.record_file.name):
            protocol = settle(loaded, group, group_by, SplitSettings(), folder.path / "split.json")
            [dataset] = protocol.folds
            outcome = Trainer(dataset, model, recipe, Machine(device, compile, memory)).complete(seed, folder, model)
            protocol.save(folder.path / "split.json")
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
