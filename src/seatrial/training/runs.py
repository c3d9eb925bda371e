"""A run from its settings to its saved predictions. Only the missing steps are done."""

import time
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

import msgspec

from seatrial.data.dataset import Dataset
from seatrial.data.detections import Reference
from seatrial.data.fingerprint import fingerprint
from seatrial.messages import InputError
from seatrial.progress import duration, say
from seatrial.store.runs import Outcome, RunFolder, RunRecord
from seatrial.training.recipe import Machine, Recipe

if TYPE_CHECKING:
    from seatrial.training.material import Material

_PREDICTED = ("val", "test")


def require_torch() -> None:
    if not all(map(find_spec, ("torch", "safetensors", "psutil"))):
        raise InputError("This needs the `train` extra. In seatrial's folder, run: pip install '.[train]'")


def references_to(dataset: Dataset) -> list[Reference]:
    """How our predictions name these images: by the data set's ids, with the path where that adds something."""
    return [
        Reference(key, None if key == path else path)
        for key, path in zip(dataset.images.id, dataset.images.path, strict=True)
    ]


@dataclass
class Trainer:
    """Trains one model with one recipe on one split data set, for any number of seeds."""

    dataset: Dataset
    model: str
    recipe: Recipe
    machine: Machine
    runs_ahead: int = 1
    """How many runs will share the compiled code."""

    @cached_property
    def _data(self) -> str:
        return fingerprint(self.dataset)

    @cached_property
    def _material(self) -> "Material":
        from seatrial.training.material import Material

        return Material(self.dataset, self.model, self.recipe, self.machine)

    def record(self, seed: int) -> RunRecord:
        return RunRecord(model=self.model, seed=seed, recipe=msgspec.to_builtins(self.recipe), data=self._data)

    def made(self, record: RunRecord, seed: int) -> bool:
        """Whether a stored run has these settings. A key that it lacks counts as the default."""
        same = (record.model, record.seed, record.data) == (self.model, seed, self._data)
        return same and Recipe.of(record.recipe, "run.json") == self.recipe

    def complete(self, seed: int, folder: RunFolder, title: str) -> Outcome:
        """Train unless that is done, and predict the splits that have no predictions yet."""
        record = folder.read() or self.record(seed)
        if not self.made(record, seed):
            raise InputError(f"{folder.path}: this holds a run with other settings or data. Choose another --out.")
        missing = [split for split in _PREDICTED if not folder.predictions(split).exists()]
        if record.outcome is None or (missing and not folder.weights.exists()):
            record.outcome = self._train(record, folder, title)
            folder.write(record)
            missing = list(_PREDICTED)
        folder.checkpoint.unlink(missing_ok=True)
        for split in missing:
            require_torch()
            from seatrial.inference.predicting import predict_to_file

            part = self.dataset.take(self.dataset.in_split(split))
            out = folder.predictions(split)
            predict_to_file(folder.weights, part.pictures(), references_to(part), out, self.machine.device)
        return record.outcome

    def _train(self, record: RunRecord, folder: RunFolder, title: str) -> Outcome:
        require_torch()
        import torch

        from seatrial.training.loop import fit
        from seatrial.training.tuning import should_compile

        started, recipe = time.monotonic(), self.recipe
        try:
            material = self._material
            pixels = self.runs_ahead * recipe.epochs * material.schedule.images * recipe.size**2
            compiled = should_compile(self.machine.compile, material.device, pixels)
            folder.write(record)
            outcome = fit(material, record.seed, folder, compiled, title, started)
        except (torch.OutOfMemoryError, MemoryError):
            raise InputError(f"{title}: out of memory. Lower `batch`, `size` or --memory.") from None
        say(
            f"{title}: trained in {duration(outcome.seconds)} at {outcome.images_per_second:.0f} images a second; "
            f"epoch {outcome.best_epoch} of {len(outcome.history)} was best."
        )
        return outcome
