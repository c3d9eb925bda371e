"""What the seeds of one entry share: the decoded images and all else that does not depend on the seed."""

import numpy as np
import psutil
import torch

from seatrial.data.dataset import Dataset
from seatrial.data.detections import Detections
from seatrial.data.images import white_level
from seatrial.inference.detection import batches_for, detect
from seatrial.inference.letterbox import Frame
from seatrial.messages import InputError
from seatrial.metrics.matching import Rules, match
from seatrial.metrics.measures import Measures, Metric, rare_classes
from seatrial.models.detector import Detector
from seatrial.models.devices import has_bfloat16, mixed_precision, pick_device
from seatrial.records import defined
from seatrial.store.runs import Card
from seatrial.training.augmentation import Augmenter
from seatrial.training.bank import Bank
from seatrial.training.recipe import Machine, Recipe
from seatrial.training.schedule import Schedule

_MIN_BOXES = 300


def _budget(machine: Machine, device: torch.device) -> float:
    if machine.memory is not None:
        return machine.memory * 2**30
    return (torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else psutil.virtual_memory().total) / 3


class Material:
    def __init__(self, dataset: Dataset, model: str, recipe: Recipe, machine: Machine) -> None:
        """Only the train and val splits of the data set are read."""
        self.recipe, self.device = recipe, pick_device(machine.device)
        self.bfloat16 = recipe.precision == "bfloat16" or (recipe.precision == "auto" and has_bfloat16(self.device))
        train, self.val = dataset.take(dataset.in_split("train")), dataset.take(dataset.in_split("val"))
        self.rare = rare_classes(dataset)
        self.metrics = {name: Metric.parse(name, dataset.classes) for name in ("map", "map50", recipe.select)}
        if self._measure(Detections.of())[recipe.select] is None and "precision" not in recipe.select:
            raise InputError(
                f"{dataset.source}: the validation split has no boxes on which to measure {recipe.select}, "
                "so no checkpoint can be chosen."
            )
        self.card = Card(
            model=model,
            classes=list(dataset.classes.names),
            class_ids=list(dataset.classes.ids),
            size=recipe.size,
            white=white_level(train.pictures()),
            max_boxes=max(_MIN_BOXES, 2 * int(np.max([*train.boxes_per_image(), *self.val.boxes_per_image()]))),
        )
        budget = _budget(machine, self.device)
        self.bank = Bank(train.pictures(), train.images.size, recipe.size, self.card.white, self.device, budget)
        self.augmenter = Augmenter(train, recipe)
        self.schedule = Schedule(recipe, len(train.images), len(dataset.classes.names))
        self._val_fits = self.bank.pixels.nbytes + 3 * recipe.size**2 * len(self.val.images) <= budget
        self._val_batches: list[tuple[torch.Tensor, list[Frame]]] = []

    def _measure(self, found: Detections) -> dict[str, float | None]:
        measures = Measures(match(self.val, found, Rules()), rare=self.rare)
        return {name: defined(metric.of(measures)[0]) for name, metric in self.metrics.items()}

    def validate(self, model: Detector) -> dict[str, float | None]:
        """mAP, mAP50 and the metric that picks the checkpoint."""
        fresh = (
            (torch.from_numpy(pixels).to(self.device), frames)
            for pixels, frames in batches_for(model, self.card, self.val.pictures())
        )
        if self._val_fits and not self._val_batches:
            self._val_batches = list(fresh)
        with mixed_precision(self.device, self.bfloat16):
            found = [detect(model, self.card, pixels, frames) for pixels, frames in self._val_batches or fresh]
        return self._measure(Detections.joined(found))
