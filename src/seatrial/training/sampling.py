"""Drawing some images more often than others (the floating-objects paper, Appendix A.1)."""

import numpy as np

from seatrial.data.dataset import Dataset
from seatrial.training.recipe import Recipe

_COMMON_SHARE = 0.125


def image_chances(train: Dataset, recipe: Recipe) -> np.ndarray | None:
    """Each image's chance at a draw, or None where an epoch shows every image once."""
    if recipe.sampler == "uniform":
        return None
    cells = train.boxes_per_cell().reshape(len(train.images), len(train.classes.names), -1) > 0
    holds, weights = cells.max(2), np.ones(len(cells))
    if recipe.sampler != "scale":
        factors = (_COMMON_SHARE * len(holds) / holds.sum(0).clip(1)) ** recipe.sampler_exponent
        weights *= (holds * factors).max(1).clip(1)
    if recipe.sampler != "class":
        weights *= 1 + cells[:, :, 0].any(1)
    return weights / weights.sum()


def class_weights(train: Dataset) -> np.ndarray:
    """N / (C x N_c), over the C classes that have boxes. The others keep a weight of 1."""
    counts = train.boxes_per_class()
    return np.where(counts, counts.sum() / (max(np.count_nonzero(counts), 1) * counts.clip(1)), 1)
