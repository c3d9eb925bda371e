"""YOLO label files: one for each image, with a class and a box or polygon on each line."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from seatrial.data.classes import MAX_CLASSES, Classes
from seatrial.data.columns import rows_by
from seatrial.data.dataset import Boxes, Dataset, Defect, Images
from seatrial.data.measuring import measure
from seatrial.data.text_rows import numbers, rows_of
from seatrial.files import absolute, find_files, read_text
from seatrial.geometry.boxes import xywh_to_cxcywh
from seatrial.messages import InputError
from seatrial.progress import tracked

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_NOT_LABELS = {*NAME_FILES, "train.txt", "val.txt", "valid.txt", "test.txt"}


def label_files_in(folder: Path) -> list[Path]:
    return [
        file
        for file in find_files(folder, (".txt",))
        if file.name.lower() not in _NOT_LABELS and not file.name.lower().startswith(("readme", "licen"))
    ]


def names_near(folders: Iterable[Path]) -> dict[int, str] | None:
    """The class names in the first file of names that these folders hold."""
    for file in (folder / name for folder in folders for name in NAME_FILES):
        if file.is_file():
            return dict(enumerate(line.strip() for line in read_text(file).splitlines() if line.strip()))
    return None


def label_folders(folder: Path) -> list[Path]:
    """Where the labels of a folder of images may lie, most usual first."""
    parts = folder.parts
    trees = [
        Path(*parts[:i], labels, *parts[i + 1 :])
        for i in reversed(range(len(parts)))
        if parts[i].lower() in ("images", "jpegimages")
        for labels in ("labels", "Labels")
    ]
    return [place for place in (*trees[:2], folder, folder / "labels") if place.is_dir()]


def _pair(pictures: list[Path]) -> tuple[list[Path | None], list[Path]]:
    """Each picture's label file, and the label files that are left over."""
    listings: dict[Path, dict[str, Path]] = {}
    for folder in {picture.parent for picture in pictures}:
        listings[folder] = {
            file.stem: file
            for place in reversed(label_folders(folder))
            for file in place.iterdir()
            if file.suffix.lower() == ".txt"
        }
    paired = [listings[picture.parent].get(picture.stem) for picture in pictures]
    places = {file.parent for file in paired if file}
    orphans = []
    for folder, listing in listings.items():
        stems = {file.stem for file in folder.iterdir() if file.suffix.lower() != ".txt"}
        orphans += [file for stem, file in listing.items() if stem not in stems and file.parent in places]
    return paired, sorted(set(orphans) & {file for place in places for file in label_files_in(place)})


def class_of(value: float) -> int:
    if not value.is_integer() or not 0 <= value < MAX_CLASSES:
        raise ValueError(f"the class must be a whole number from 0 to {MAX_CLASSES - 1:,}, not {value:g}.")
    return int(value)


def box_of(values: list[float]) -> tuple[float, float, float, float]:
    """Left, top, width and height as fractions of the image, from a box or a polygon."""
    if len(values) < 4 or len(values) % 2:
        raise ValueError(
            f"the class is followed by {len(values)} numbers. A box has 4 and a polygon has an even number."
        )
    if max(values) > 1.5 or min(values) < -0.5:
        raise ValueError("the coordinates look like pixels. YOLO files hold fractions of the image, from 0 to 1.")
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    x, y, width, height = values
    if width < 0 or height < 0:
        raise ValueError("the box has a negative side.")
    return x - width / 2, y - height / 2, width, height


def read_yolo(
    source: Path,
    splits: Mapping[Path, str],
    names: Mapping[int, str] | None,
    image_size: tuple[int, int] | None = None,
    keypoints: bool = False,
) -> Dataset:
    """Read the pictures in `splits` with their labels. Given `image_size`, it holds label files instead."""
    files = sorted(splits, key=str)
    defects: list[Defect] = []
    label_files: list[Path | None]
    if image_size:
        label_files, sizes = [*files], np.tile(image_size, (len(files), 1))
    else:
        label_files, orphans = _pair(files)
        if not any(label_files):
            raise InputError(
                f"{source}: no image has a label file. For {files[0]}, expected {files[0].stem}.txt "
                "beside it or in a `labels` folder that mirrors `images`."
            )
        defects += [Defect(file=str(file), line=None, problem="labels without an image.") for file in orphans]
        sizes, picture_defects = measure(files, np.zeros((len(files), 2), int))
        defects += picture_defects

    rows = []
    for image, file in enumerate(label_files):
        for line, fields in rows_of(file) if file else ():
            try:
                first, *values = numbers(fields[:5] if keypoints else fields)
                if names and class_of(first) not in names:
                    raise ValueError(
                        f"unknown class {first:g}; the data set has classes {min(names)} to {max(names)}. "
                        "Fix the line or add the class."
                    )
                rows.append((image, line, class_of(first), *box_of(values)))
            except ValueError as error:
                defects.append(Defect(file=str(file), line=line, problem=str(error), fatal=True))
    table = np.array(rows).reshape(-1, 7)
    image_of, class_ids = table[:, 0].astype(int), table[:, 2].astype(int)
    classes = Classes.of(names or {i: str(i) for i in range(class_ids.max(initial=0) + 1)})

    home = absolute(source if source.is_dir() else source.parent)
    root = Path(os.path.commonpath([home, *{file.parent for file in files}]))
    images = Images.of(
        [(file.with_suffix("") if image_size else file).relative_to(root).as_posix() for file in files],
        sizes,
        file=[None] * len(files) if image_size else files,
        split=[splits[file] for file in files],
        label_file=label_files,
    )
    xywh = table[:, 3:] * np.tile(images.size[image_of], 2)
    boxes = Boxes.of(image_of, np.searchsorted(classes.ids, class_ids), xywh, table[:, 1])
    return Dataset(source, classes, images, boxes.take(images.size[image_of].all(1)), tuple(defects))


def write_yolo(dataset: Dataset, folder: Path) -> list[str]:
    """Copy the pictures into `images/SPLIT` and write `labels/SPLIT`. Returns each picture's new path.

    They are copies, not links, because some trainers rewrite damaged images in place.
    """
    images, boxes = dataset.images, dataset.boxes
    if not images.size.all():
        raise InputError(f"{dataset.source}: YOLO labels need each image's size, and some sizes are unknown.")
    fractions = xywh_to_cxcywh(boxes.xywh) / np.tile(images.size[boxes.image], 2)
    taken, paths = set(), []
    for row, own in enumerate(tracked("Copying", rows_by(boxes.image, len(images)), len(images))):
        # A second folder called `images` would send readers to the wrong `labels`.
        parts = [p for p in PurePosixPath(images.path[row]).parts if p.lower() not in ("images", "labels", "..", "/")]
        name = PurePosixPath(images.split[row], *parts)
        while name.with_suffix("") in taken:
            name = name.with_stem(f"{name.stem}_")
        taken.add(name.with_suffix(""))
        label_file = folder / "labels" / (name.with_suffix(".txt") if images.file[row] else f"{name}.txt")
        label_file.parent.mkdir(parents=True, exist_ok=True)
        counted = own[boxes.counted[own]]
        label_file.write_text(
            "".join(f"{boxes.label[i]} {' '.join(f'{v:.12g}' for v in fractions[i])}\n" for i in counted)
        )
        if images.file[row]:
            (folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(images.file[row], folder / "images" / name)
        paths.append(f"images/{name}")
    return paths
