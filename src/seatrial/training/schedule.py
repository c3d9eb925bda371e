"""The learning rate, momentum and accumulation at every batch of a run. Epochs and batches count from 0."""

import math
from typing import NamedTuple

from seatrial.options.recipe import Recipe

_SHORT_RUN_UPDATES = 10_000


class Rates(NamedTuple):
    weights: float
    biases: float
    momentum: float
    accumulate: int
    """How many batches make one update."""


def count_accumulated_batches(recipe: Recipe, batch: int) -> int:
    """Of one update, after the warm-up."""
    return max(round(recipe.nominal_batch / batch), 1)


class Schedule:
    """Batches run on across the end of an epoch, so every batch is full and no image is skipped."""

    def __init__(self, recipe: Recipe, images: int, classes: int, long_run_optimizer: str = "sgd") -> None:
        self.recipe = recipe
        self.images = images
        self.batch = min(recipe.batch, images)
        self.optimizer: str = recipe.optimizer
        if recipe.optimizer == "auto":
            updates = math.ceil(images / max(self.batch, recipe.nominal_batch)) * recipe.epochs
            self.optimizer = "adamw" if updates <= _SHORT_RUN_UPDATES else long_run_optimizer
        default_rate = 0.01 / (4 + classes) if self.optimizer == "adamw" else 0.01
        self.peak_rate = recipe.learning_rate or default_rate
        self.accumulate = count_accumulated_batches(recipe, self.batch)
        # Gradients are sums over an update's images, so the decay follows their number.
        self.weight_decay = recipe.weight_decay * self.batch * self.accumulate / recipe.nominal_batch
        self.warmup_steps = round(min(recipe.warmup_epochs, recipe.epochs - 1) * images / self.batch)

    def count_steps(self, epochs: int) -> int:
        """The batches of the first so many epochs."""
        return epochs * self.images // self.batch

    def list_steps(self, epoch: int) -> range:
        """The numbers of an epoch's batches."""
        return range(self.count_steps(epoch), self.count_steps(epoch + 1))

    def has_mosaic(self, epoch: int) -> bool:
        """A run that is shorter than `close_mosaic` never closes it."""
        first_closed_epoch = self.recipe.epochs - self.recipe.close_mosaic
        return first_closed_epoch < 0 or epoch < first_closed_epoch

    def is_validated(self, epoch: int) -> bool:
        """Validations are spread evenly, and the last epoch has one."""
        epochs = self.recipe.epochs
        validations = self.recipe.validations or epochs
        return (epoch + 1) * validations // epochs > epoch * validations // epochs

    def compute_learning_rate(self, epoch: int) -> float:
        return self.peak_rate * (1 - (1 - self.recipe.final_rate) * epoch / self.recipe.epochs)

    def compute_rates(self, epoch: int, step: int) -> Rates:
        progress = min(step / self.warmup_steps, 1) if self.warmup_steps else 1

        def warm_up(start: float, end: float) -> float:
            return start + progress * (end - start)

        rate = self.compute_learning_rate(epoch)
        first_bias_rate = 0.1 if self.recipe.optimizer in ("sgd", "musgd") else 0  # not where "auto" chose them
        return Rates(
            weights=warm_up(0, rate),
            biases=warm_up(first_bias_rate, rate),
            momentum=0.9 if self.optimizer == "adamw" else warm_up(0.8, self.recipe.momentum),
            accumulate=round(warm_up(1, self.accumulate)),
        )
