"""A data set as the user wants to see it: read, checked, and with its classes named, merged or ignored."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np

from seatrial.data.classes import Classes
from seatrial.data.dataset import Dataset
from seatrial.data.formats.hints import Hints
from seatrial.data.reading import read_dataset
from seatrial.files import PathLike, absolute
from seatrial.messages import InputError, count, note

Data = Dataset | PathLike


class LoadOptions(TypedDict, total=False):
    names: Sequence[str] | None
    """A name for each class, in the order of their ids."""
    merge: Mapping[str, Sequence[str | int]] | None
    """For each new class, the classes that become it."""
    ignore: Sequence[str | int] | None
    """Classes whose true and predicted boxes are dropped."""
    images: PathLike | None
    """The folder of pictures, where it does not lie by the annotations."""
    image_size: tuple[int, int] | None
    """Width and height, for YOLO labels that come without pictures."""
    angles: str | None
    """The unit and direction of angles in files that do not fix them, such as `degrees-clockwise`."""
    confidence_column: str | None
    """`second` or `last`, for YOLO predictions in which the numbers cannot tell."""


def hints_in(options: LoadOptions) -> Hints:
    if unknown := options.keys() - LoadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    folder = absolute(images) if (images := options.get("images")) else None
    return Hints(folder, options.get("image_size"), options.get("angles"), options.get("confidence_column"))


def with_chosen_classes(classes: Classes, options: LoadOptions) -> tuple[Classes, np.ndarray]:
    """The classes after naming, merging and ignoring, and the new label of each old one."""
    names, merge, ignore = options.get("names"), options.get("merge"), options.get("ignore")
    classes, label = classes.renamed(names) if names else (classes, np.arange(len(classes.names)))
    classes, regrouped = classes.regrouped(merge or {}, [ignore] if isinstance(ignore, str) else ignore or ())
    return classes, regrouped[label]


def load_as_is(data: Data, **options: Unpack[LoadOptions]) -> Dataset:
    """Fatal defects are only listed."""
    hints = hints_in(options)
    dataset = data if isinstance(data, Dataset) else read_dataset(Path(data).expanduser(), hints)
    if not len(dataset.images) and not dataset.defects:
        raise InputError(f"{dataset.source}: there are no images in this data set.")
    if options.get("names") or options.get("merge") or options.get("ignore"):
        dataset = dataset.with_classes(*with_chosen_classes(dataset.classes, options))
    return dataset


def load_sound(data: Data, **options: Unpack[LoadOptions]) -> Dataset:
    """A fatal defect is an error."""
    dataset = load_as_is(data, **options)
    if fatal := [defect for defect in dataset.defects if defect.fatal]:
        more = f" `seatrial audit` lists {len(fatal) - 1:,} more such defects." if len(fatal) > 1 else ""
        raise InputError(f"{fatal[0]}{more}")
    if not isinstance(data, Dataset):
        if dataset.defects:
            note(
                f"`seatrial audit` lists {count(len(dataset.defects), 'defect')} or more, such as {dataset.defects[0]}"
            )
        if unlabelled := sum(file is None for file in dataset.images.label_file):
            note(f"{dataset.source}: {count(unlabelled, 'image')} without a label file count as empty.")
    return dataset
