"""Recognising what a path holds, and handing it to the reader of that format."""

import re
from pathlib import Path

from seatrial.data.coco import read_coco
from seatrial.data.coco_results import read_coco_results
from seatrial.data.data_yaml import read_data_yaml
from seatrial.data.dataset import Dataset, split_named
from seatrial.data.detections import Predictions
from seatrial.data.images import SUFFIXES
from seatrial.data.yolo import label_files_in, label_folders, names_near, read_yolo
from seatrial.files import absolute, find_files
from seatrial.messages import InputError, some


def _split_by_folder(file: Path, root: Path) -> str:
    return next(filter(None, map(split_named, file.relative_to(root).parts[:-1])), "")


def _holds_coco_truth(file: Path) -> bool:
    with file.open("rb") as opened:
        return bool(re.search(rb'"(images|annotations|categories|licenses)"\s*:\s*\[', opened.read(1 << 16)))


def _coco_by_split(files: list[Path], root: Path) -> dict[str, Path]:
    if len(files) == 1:
        return {"": files[0]}
    by_split = {
        _split_by_folder(file, root) or next(filter(None, map(split_named, re.split(r"[-_.]", file.stem))), ""): file
        for file in files
    }
    if len(by_split) < len(files) or "" in by_split:
        raise InputError(f"{root}: there are several annotation files: {some(files)}. Name the one to use.")
    return by_split


def _read_folder(folder: Path, images: Path | None, image_size: tuple[int, int] | None) -> Dataset:
    for name in ("data.yaml", "data.yml", "dataset.yaml"):
        if (folder / name).is_file():
            return read_data_yaml(folder / name, images)
    root = absolute(folder)
    labels = label_files_in(root)
    pictures = find_files(root, SUFFIXES)
    labelled = {file.stem for file in labels} & {file.stem for file in pictures}
    if not labelled and (coco := list(filter(_holds_coco_truth, find_files(root, (".json",))))):
        return read_coco(folder, _coco_by_split(coco, root), images)
    if not pictures and not labels:
        raise InputError(f"{folder}: there are no images or annotation files in this folder.")
    if not pictures and not image_size:
        raise InputError(f"{folder}: there are label files but no images. Give their size with --image-size WxH.")
    files = pictures or labels
    near = [root, *label_folders(files[0].parent), *(parent for parent in files[0].parents if root in parent.parents)]
    splits = {file: _split_by_folder(file, root) for file in files}
    return read_yolo(folder, splits, names_near(near), None if pictures else image_size)


def read_dataset(path: Path, images: Path | None = None, image_size: tuple[int, int] | None = None) -> Dataset:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if path.is_dir():
        return _read_folder(path, images, image_size)
    match path.suffix.lower():
        case ".yaml" | ".yml":
            return read_data_yaml(path, images)
        case ".json":
            return read_coco(path, {"": path}, images)
    raise InputError(f"{path}: expected a data.yaml, a folder of labelled images or a COCO .json file.")


def read_predictions(path: Path) -> Predictions:
    return read_coco_results(path)
