"""Darknet's `obj.data`, which points at lists of images and at the class names."""

from pathlib import Path

from seatrial.data.dataset import Dataset, split_named
from seatrial.data.formats.data_yaml import listed_pictures
from seatrial.data.formats.yolo import read_names, read_yolo
from seatrial.files import MAX_SETTINGS_BYTES, read_text
from seatrial.messages import InputError


def read_darknet(path: Path) -> Dataset:
    """Darknet's paths start where it was run, which is usually the folder above."""
    splits: dict[Path, str] = {}
    names = None
    for number, line in enumerate(read_text(path, MAX_SETTINGS_BYTES).splitlines(), 1):
        key, _, value = (part.strip() for part in line.replace("\\", "/").partition("="))
        if key == "names" or split_named(key):
            tried = [path.parent / value, path.absolute().parent.parent / value, path.parent / Path(value).name]
            if not (file := next((file for file in tried if file.is_file()), None)):
                raise InputError(f"{path}:{number}: cannot find {value!r}.")
            if key == "names":
                names = read_names(file)
            else:
                splits |= dict.fromkeys(listed_pictures(file, path.parent), split_named(key))
    if not splits:
        raise InputError(f"{path}: there is no `train` or `valid` line that lists images.")
    return read_yolo(path, splits, names)
