"""A data set as the user wants to see it: read, checked, and with its classes named, merged or ignored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from seatrial.data.dataset import Dataset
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


def load_as_is(data: Data, **options: Unpack[LoadOptions]) -> Dataset:
    """Fatal defects are only listed."""
    if unknown := options.keys() - LoadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    if isinstance(data, Dataset):
        dataset = data
    else:
        folder = absolute(images) if (images := options.get("images")) else None
        if folder and not folder.is_dir():
            raise InputError(f"{folder}: there is no such folder of images.")
        dataset = read_dataset(Path(data).expanduser(), folder, options.get("image_size"))
    if not len(dataset.images):
        raise InputError(f"{dataset.source}: there are no images in this data set.")
    if names := options.get("names"):
        dataset = replace(dataset, classes=dataset.classes.renamed(names))
    merge, ignore = options.get("merge") or {}, options.get("ignore") or ()
    if merge or ignore:
        dataset = dataset.with_classes(
            *dataset.classes.regrouped(merge, [ignore] if isinstance(ignore, str) else ignore)
        )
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
