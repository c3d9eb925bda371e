"""The learning rate, momentum and accumulation at every batch of a run."""

import math
from typing import NamedTuple

from seatrial.training.recipe import Recipe

_SHORT_RUN_UPDATES = 10_000


class Rates(NamedTuple):
    weights: float
    biases: float
    momentum: float
    accumulate: int
    """How many batches make one update."""


class Schedule:
    """Batches run on across the end of an epoch, so every batch is full and no image is skipped."""

    def __init__(self, recipe: Recipe, images: int, classes: int, model: str) -> None:
        self.recipe, self.images = recipe, images
        self.batch = min(recipe.batch, images)
        updates = math.ceil(images / max(self.batch, recipe.nominal_batch)) * recipe.epochs
        long_run = "musgd" if model.startswith("yolo26") else "sgd"
        automatic = "adamw" if updates <= _SHORT_RUN_UPDATES else long_run
        self.optimizer = automatic if recipe.optimizer == "auto" else recipe.optimizer
        self.adam = self.optimizer == "adamw"
        self.peak = recipe.learning_rate or (0.01 / (4 + classes) if self.adam else 0.01)
        self.accumulate = max(round(recipe.nominal_batch / self.batch), 1)
        self.weight_decay = recipe.weight_decay * self.batch * self.accumulate / recipe.nominal_batch
        self.warmup = round(min(recipe.warmup_epochs, recipe.epochs - 1) * images / self.batch)

    def steps(self, epoch: int) -> range:
        """The numbers of an epoch's batches. Epochs and batches count from 0."""
        return range(epoch * self.images // self.batch, (epoch + 1) * self.images // self.batch)

    def mosaic(self, epoch: int) -> bool:
        """A run that is shorter than `close_mosaic` never closes it."""
        return not 0 <= self.recipe.epochs - self.recipe.close_mosaic <= epoch

    def rate(self, epoch: int) -> float:
        return self.peak * (1 - (1 - self.recipe.final_rate) * epoch / self.recipe.epochs)

    def rates(self, epoch: int, step: int) -> Rates:
        warm = min(step / self.warmup, 1) if self.warmup else 1

        def rising(start: float, end: float) -> float:
            return start + warm * (end - start)

        return Rates(
            weights=rising(0, self.rate(epoch)),
            biases=rising(0.1 if self.recipe.optimizer in ("sgd", "musgd") else 0, self.rate(epoch)),
            momentum=0.9 if self.adam else rising(0.8, self.recipe.momentum),
            accumulate=round(rising(1, self.accumulate)),
        )
