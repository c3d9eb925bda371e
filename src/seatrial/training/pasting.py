"""Copy-paste (Ghiasi et al., CVPR 2021): further training images, made of objects on other images' ground."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from seatrial.data.dataset import Boxes, Dataset, Images
from seatrial.geometry.boxes import areas, xywh_to_xyxy
from seatrial.geometry.overlap import pairwise_iou

_MOST_OBJECTS, _TRIES = 3, 10


class Paste(NamedTuple):
    image: int
    source_xyxy: np.ndarray
    target_xyxy: np.ndarray


def _whole_pixels(boxes_xywh: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return xywh_to_xyxy(boxes_xywh).round().clip(0, np.tile(sizes, 2)).astype(int)


def with_pasted(train: Dataset, count: int) -> tuple[Dataset, list[list[Paste]]]:
    """The data set with `count` more images, and what is pasted on each image. The draw is the same for every seed.

    An object keeps its share of the image's width and its place across it, so on sonar its shadow still falls
    away from the nadir, at the right length. It never covers another object.
    """
    rng, boxes, sizes = np.random.default_rng(0), train.boxes, train.images.size
    cuts = _whole_pixels(boxes.xywh, sizes[boxes.image])
    usable = np.flatnonzero(boxes.counted & ((cuts[:, 2:] - cuts[:, :2]).min(1) > 2))
    grounds = rng.integers(len(sizes), size=count if len(usable) else 0)
    pastes: list[list[Paste]] = [[] for _ in range(len(sizes) + len(grounds))]
    parts = [boxes]
    for row, ground in enumerate(grounds, len(sizes)):
        own, wanted = boxes.take(boxes.image == ground), rng.integers(1, _MOST_OBJECTS + 1)
        for box in rng.choice(usable, _TRIES):
            left, _, right, _ = scaled = (cuts[box] * sizes[ground, 0] / sizes[boxes.image[box], 0]).round()
            room = sizes[ground, 1] - (height := scaled[3] - scaled[1])
            xywh = np.array([[left, rng.integers(max(room, 0) + 1), right - left, height]])
            if len(pastes[row]) < wanted and room >= 0 and xywh[0, 2:].all() and not pairwise_iou(xywh, own.xywh).any():
                pastes[row].append(Paste(boxes.image[box], cuts[box], xywh_to_xyxy(xywh[0]).astype(int)))
                new = replace(boxes.take(np.array([box])), xywh=xywh, area=areas(xywh))
                own = Boxes.joined([own, new])
        parts.append(replace(own, image=np.full(len(own), row, np.int32)))
    images = Images.joined([train.images, train.images.take(grounds)])
    return replace(train, images=images, boxes=Boxes.joined(parts)), pastes


def outline(patch: np.ndarray) -> np.ndarray:
    """(H, W) opacity of what stands out from the patch's rim, brighter or darker, with its holes filled."""
    grey = cv2.GaussianBlur(patch.mean(2, dtype=np.float32), (0, 0), 1)
    away = np.abs(grey - np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])))
    _, mask = cv2.threshold(away.astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    contours, _ = cv2.findContours(cv2.dilate(mask, np.ones((3, 3))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = cv2.drawContours(np.zeros(mask.shape, np.float32), contours, -1, (1,), cv2.FILLED)
    return cv2.blur(filled, (3, 3)) if contours else np.ones_like(filled)


def paste(ground: np.ndarray, source: np.ndarray, where: Paste, by_mask: bool) -> None:
    (x1, y1, x2, y2), (left, top, right, bottom) = where.source_xyxy, where.target_xyxy
    patch, under = cv2.resize(source[y1:y2, x1:x2], (right - left, bottom - top)), ground[top:bottom, left:right]
    under[:] = (under + outline(patch)[..., None] * (patch - under.astype(np.float32))).round() if by_mask else patch
