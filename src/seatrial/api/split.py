from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from seatrial.auditing.composition import SplitMakeup, split_makeup
from seatrial.auditing.groups import find_groups
from seatrial.auditing.splitting import SplitSettings, make_splits
from seatrial.data.dataset import SPLITS
from seatrial.data.loading import Data, LoadOptions, load_sound
from seatrial.data.saving import save_splits
from seatrial.files import PathLike, new_folder, require_empty, require_outside
from seatrial.messages import collected_notes, count, note
from seatrial.records import Record
from seatrial.settings import convert
from seatrial.stats.verdicts import MIN_GROUPS


class Split(Record):
    splits: dict[str, list[str]]
    """The input's image paths. With folds, each fold's test images under `fold1`, `fold2`, ..."""
    makeup: dict[str, SplitMakeup]
    groups: dict[str, int]
    group_sources: list[str]
    left_out: list[str]
    data: list[str]
    """The YAML files written."""
    notes: list[str]


def split(
    data: Data,
    out: PathLike,
    *,
    group: str | None = None,
    group_by: str | None = None,
    seed: int = 0,
    fractions: Sequence[float] = SplitSettings().fractions,
    folds: int | None = None,
    hold_out: Sequence[str | int] = (),
    empty_in_train: bool = True,
    **options: Unpack[LoadOptions],
) -> Split:
    """Split afresh so that no group crosses splits, and write a data set with a ready `data.yaml`."""
    asked = {"fractions": fractions, "seed": seed, "folds": folds, "empty_in_train": empty_in_train}
    held = [hold_out] if isinstance(hold_out, str | int) else hold_out
    settings, folder = convert({**asked, "hold_out": held}, SplitSettings, "split"), Path(out).expanduser()
    require_empty(folder)
    with collected_notes() as notes:
        dataset = load_sound(data, **options)
        require_outside(folder, dataset.source)
        groups = find_groups(dataset, group, group_by)
        made = make_splits(dataset, groups, settings)
        parts = {name: made[0] == name for name in SPLITS}
        if folds:
            parts = {f"fold{number}": own == "test" for number, own in enumerate(made, 1)}
        counts = {name: len(np.unique(groups.number[rows])) for name, rows in parts.items()}
        if counts.get("test", MIN_GROUPS) < MIN_GROUPS:
            note(f"The test split has {count(counts['test'], 'group')}, and a verdict needs {MIN_GROUPS}. Try --folds.")
        with new_folder(folder) as draft:
            written = save_splits(dataset, made, groups.number, draft)
    return Split(
        splits={name: dataset.images.path[rows].tolist() for name, rows in parts.items()},
        makeup={name: split_makeup(dataset.take(rows)) for name, rows in parts.items()},
        groups=counts,
        group_sources=groups.sources(np.arange(len(dataset.images))),
        left_out=dataset.images.path[~np.any(list(parts.values()), 0)].tolist(),
        data=[str(folder / file.name) for file in written],
        notes=notes,
    )
