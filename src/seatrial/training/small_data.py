"""The recipe for small data sets: what it fixes, and what it sets from the training images.

docs/training.md has the rules, and docs/performance.md what they gain.
"""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from seatrial.data.dataset import Dataset
from seatrial.imaging.nadir import show_nadir
from seatrial.messages import note, option
from seatrial.options.recipe import MAX_EPOCHS, Recipe
from seatrial.training.recipe import AUGMENTS, SIZE_MULTIPLE
from seatrial.training.samples import Samples
from seatrial.training.schedule import count_accumulated_batches
from seatrial.training.setup import Setup
from seatrial.training.windows import count_windows_per_image

_USUAL_SIZE = 640
_LARGEST_SIZE = 1280
SMALL_SIDE = 12
"""In input pixels. A box with a shorter side is hard to find at a stride of 8."""
_SMALLEST_WINDOW = 96
_WINDOW_OVER_BOX = 3
_UPDATES = 1500
_FEWEST_EPOCHS = 20
_MOST_EPOCHS = 300
_WARMUP_SHARE = 0.05
_CLOSE_MOSAIC_SHARE = 0.2


def _round_up(pixels: float) -> int:
    return SIZE_MULTIPLE * math.ceil(pixels / SIZE_MULTIPLE)


def _measure_boxes(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each box's (N, 2) sides, and the (N, 1) long side of its image."""
    boxes = dataset.boxes.take(dataset.boxes.counted)
    return boxes.xywh[:, 2:], dataset.images.size[boxes.image].max(1, keepdims=True)


def choose_size(dataset: Dataset) -> int:
    """The images' own, up to 640 px. It goes further only while the median box is too small."""
    sides, long_sides = _measure_boxes(dataset)
    median_share = max(float(np.median(sides.min(1) / long_sides[:, 0])), 1e-6)
    enough = np.clip(SMALL_SIDE / median_share, _USUAL_SIZE, _LARGEST_SIZE)
    return max(_round_up(min(float(np.median(long_sides)), enough)), 2 * SIZE_MULTIPLE)


def _choose_window(samples: Dataset, size: int) -> int:
    """Several times nearly every box, or 0 where that is most of the image anyway."""
    sides, long_sides = _measure_boxes(samples)
    if not len(sides):
        return 0
    large_box = np.quantile(sides.max(1) * size / long_sides[:, 0], 0.9)
    window = max(_round_up(_WINDOW_OVER_BOX * large_box), _SMALLEST_WINDOW)
    return window if window <= size / 2 else 0


def count_updates(recipe: Recipe, samples: int) -> float:
    """Of a whole run on so many training images, or slices."""
    draws = samples * count_windows_per_image(recipe)
    batch = min(recipe.batch, draws)
    return recipe.epochs * draws / (batch * count_accumulated_batches(recipe, batch))


def _count_epochs(recipe: Recipe, samples: int, updates: int | None) -> int:
    updates_per_epoch = count_updates(recipe, samples) / recipe.epochs
    if updates:
        return int(np.clip(round(updates / updates_per_epoch), 1, MAX_EPOCHS))
    return int(np.clip(round(_UPDATES / updates_per_epoch), _FEWEST_EPOCHS, _MOST_EPOCHS))


def fit_setup(setup: Setup, dataset: Dataset) -> Setup:
    """Set the recipe's open keys from the training split alone."""
    train = dataset.take(dataset.in_split("train"))
    if not setup.open_keys or not train.boxes.counted.any():
        return setup
    recipe = setup.recipe

    def fill(**values: Any) -> Recipe:
        return msgspec.structs.replace(recipe, **{key: values[key] for key in values.keys() & setup.open_keys})

    if "keep_nadir" in setup.open_keys and not recipe.rotate and show_nadir(train.pictures()):
        note(
            f"The pictures show a nadir, so they are augmented as with {option('augment', 'sonar')}. "
            f"If they are not side-scan frames, give {option('augment', 'camera')}."
        )
        recipe = fill(**AUGMENTS["sonar"])
    recipe = fill(size=min(_round_up(recipe.slice), _USUAL_SIZE) if recipe.slice else choose_size(train))
    samples = Samples(train, recipe).dataset
    recipe = fill(window=_choose_window(samples, recipe.size))
    if recipe.window:
        recipe = fill(mosaic=0.0)
    if recipe.window and "window" in setup.open_keys:
        note(
            f"The objects are small at {recipe.size} px, so training cuts windows of {recipe.window} px, in place of "
            f"mosaics. {option('window', 0)} trains on whole images."
        )
    recipe = fill(nominal_batch=recipe.batch)
    recipe = fill(epochs=_count_epochs(recipe, len(samples.images), setup.updates))
    recipe = fill(
        warmup_epochs=round(_WARMUP_SHARE * recipe.epochs, 2), close_mosaic=round(_CLOSE_MOSAIC_SHARE * recipe.epochs)
    )
    return replace(setup, recipe=recipe, open_keys=frozenset(), updates=None)
