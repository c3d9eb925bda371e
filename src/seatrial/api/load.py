from typing import Unpack

from seatrial.data.dataset import Dataset
from seatrial.data.loading import Data, LoadOptions, load_sound


def load(data: Data, **options: Unpack[LoadOptions]) -> Dataset:
    """Read a `data.yaml`, a folder or an annotation file, to hand to any other verb."""
    return load_sound(data, **options)
