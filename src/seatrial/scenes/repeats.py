"""Which images show one scene. docs/audit.md describes the method."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np
import scipy

from seatrial.data.dataset import Dataset, Defect, Images
from seatrial.imaging.images import UnreadableImageError
from seatrial.progress import with_progress
from seatrial.scenes.appearance import APPEARANCE_SIZE
from seatrial.scenes.layouts import read_layouts
from seatrial.scenes.pictures import Pictures, ThumbnailStore
from seatrial.scenes.search import link_pictures, number_sets
from seatrial.scenes.texture import read_thumbnail
from seatrial.scenes.verification import Kind
from seatrial.threads import map_in_threads

_ROBOFLOW = re.compile(r"(.+)\.rf\.\w{16,}\.\w+")
_THUMBNAILS_IN_MEMORY = 1 << 27
"""Bytes. More go to a temporary file."""


class Link(NamedTuple):
    """Two images, by their rows, that were found to show one scene."""

    first: int
    second: int
    kind: Kind
    transform: np.ndarray | None
    """The 3 x 3 homography from the second image to the first, in original pixels, as boxes are given.

    It is fitted to thumbnails, and only where they overlap. Look-alikes have none, nor have copies known by name.
    """


@dataclass(frozen=True, eq=False)
class Repeats:
    scene: np.ndarray
    """A number for each image, from 0. Images that are linked, directly or through others, share it."""
    unreadable: list[Defect]
    links: list[Link]
    """Just enough to hold each scene together: one fewer than its images. Copies are sought first."""
    searched: np.ndarray
    """A mask of the images whose pictures were read."""
    appearance: np.ndarray
    """A row for each image, for `vectors.find_nearest`. It is 0 where there is no picture."""

    def list_links_within(self, scene: np.ndarray) -> list[Link]:
        """Those that still hold, once the user has parted some of what the search joined."""
        return [link for link in self.links if scene[link.first] == scene[link.second]]


def _read_thumbnail(file: Path) -> np.ndarray | Defect:
    try:
        return read_thumbnail(file)
    except UnreadableImageError as error:
        return Defect(str(file), None, error.problem, fatal=True)


def _read_thumbnails(images: Images, store: ThumbnailStore) -> tuple[np.ndarray, list[Defect]]:
    """Fill the store. Return each image's index in it, or -1, and the files that could not be read."""
    at_hand = [row for row, file in enumerate(images.file) if file]
    thumbnails = with_progress("Reading images", map_in_threads(_read_thumbnail, images.file[at_hand]), len(at_hand))
    picture = np.full(len(images), -1)
    unreadable = []
    for row, thumbnail in zip(at_hand, thumbnails, strict=True):
        if isinstance(thumbnail, Defect):
            unreadable.append(thumbnail)
        else:
            picture[row] = store.add(thumbnail)
    return picture, unreadable


def _build_link(images: Images, first: int, second: int, kind: Kind, motion: np.ndarray | None) -> Link:
    """`motion` is in fractions of the two frames."""
    if motion is None:
        return Link(int(first), int(second), kind, None)
    first_size, second_size = images.size[[first, second]].clip(1)
    transform = np.diag([*first_size, 1]) @ motion @ np.diag(1 / np.append(second_size, 1))
    return Link(int(first), int(second), kind, transform / transform[2, 2])


def _link_by_name(images: Images) -> Iterator[Link]:
    """Roboflow names the augmented copies of an image NAME.rf.HASH.jpg."""
    first_row: dict[str, int] = {}
    for row, path in enumerate(images.path):
        name = _ROBOFLOW.fullmatch(path.rpartition("/")[2])
        if name:
            yield Link(first_row.setdefault(name[1], row), row, "copy", None)


def _join_scenes(count: int, links: list[Link]) -> tuple[np.ndarray, list[Link]]:
    """Each image's scene, and the links that were needed for it."""
    if not links:
        return np.arange(count), []
    scenes = scipy.cluster.hierarchy.DisjointSet(range(count))
    needed = []
    for link in links:
        if scenes.merge(link.first, link.second):
            needed.append(link)
    return number_sets(scenes), needed


def find_repeats(dataset: Dataset) -> Repeats:
    """Images whose pictures are not at hand are tied only by the names of Roboflow's copies."""
    images = dataset.images
    appearance = np.zeros((len(images), APPEARANCE_SIZE), np.int8)
    with SpooledTemporaryFile(_THUMBNAILS_IN_MEMORY) as scratch:
        store = ThumbnailStore(scratch)
        picture, unreadable = _read_thumbnails(images, store)
        searched = np.flatnonzero(picture >= 0)
        # Of images with equal thumbnails, the first stands for all.
        originals = searched[np.unique(picture[searched], return_index=True)[1]]
        equals = np.setdiff1d(searched, originals).tolist()
        links = [_build_link(images, originals[picture[row]], row, "copy", np.eye(3)) for row in equals]
        if len(originals) > 1:
            layouts = read_layouts(dataset)
            pictures = Pictures(store, [layouts[row] for row in originals])
            appearance[searched] = pictures.appearance[picture[searched]]
            for link in link_pictures(pictures, images.file[originals].tolist(), len(dataset.classes.names)):
                links.append(_build_link(images, originals[link.first], originals[link.second], link.kind, link.motion))

    scene, links = _join_scenes(len(images), [*links, *_link_by_name(images)])
    return Repeats(scene, unreadable, links, picture >= 0, appearance)


def skip_search(dataset: Dataset) -> Repeats:
    """What is known with the search turned off: each image is a scene of its own."""
    count = len(dataset.images)
    appearance = np.zeros((count, APPEARANCE_SIZE), np.int8)
    return Repeats(np.arange(count), unreadable=[], links=[], searched=np.zeros(count, bool), appearance=appearance)
