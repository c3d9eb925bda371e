"""A split data set as a folder with a ready `data.yaml`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from seatrial.data.coco import write_coco
from seatrial.data.data_yaml import write_data_yaml
from seatrial.data.dataset import SPLITS, Dataset
from seatrial.data.yolo import write_yolo
from seatrial.files import write


def save_splits(dataset: Dataset, splits: Sequence[np.ndarray], groups: np.ndarray, folder: Path) -> list[Path]:
    """Write `data.yaml` for one array of splits, or `fold1.yaml`, ... for several. Returns those files.

    YOLO data are copied. Other data become COCO files that point at the pictures where they lie.
    """
    as_yolo = all(dataset.images.file) and not any(dataset.images.record) and dataset.boxes.counted.all()
    used = np.any([split != "" for split in splits], 0)
    dataset, groups, splits = dataset.take(used), groups[used], [split[used] for split in splits]
    single = len(splits) == 1
    if as_yolo:
        folders = splits[0] if single else np.full(len(groups), "", object)
        paths = np.array(write_yolo(dataset.with_images(split=folders), folder), object)
    else:
        paths = np.empty(len(groups), object)

    def place(prefix: str, name: str, rows: np.ndarray) -> str:
        if not as_yolo:
            paths[rows] = write_coco(dataset.take(rows), folder / f"{prefix}{name}.json")
            return f"{prefix}{name}.json"
        if single:
            return f"images/{name}"
        write(folder / f"{prefix}{name}.txt", "".join(f"./{path}\n" for path in paths[rows]))
        return f"{prefix}{name}.txt"

    stems = ["data"] if single else [f"fold{number}" for number in range(1, len(splits) + 1)]
    for stem, split in zip(stems, splits, strict=True):
        places: Mapping[str, str] = {name: place("" if single else f"{stem}-", name, split == name) for name in SPLITS}
        shared = np.bincount(groups)[groups] > 1
        saved = {path: f"group{number}" for path, number in zip(paths[shared], groups[shared], strict=True)}
        write_data_yaml(folder / f"{stem}.yaml", places, dataset.classes.names, saved)
    return [folder / f"{stem}.yaml" for stem in stems]
