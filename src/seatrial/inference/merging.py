"""Joining the boxes that two views of one object give: a picture and its mirror image, or neighbouring tiles."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import scipy

from seatrial.data.detections import Detections
from seatrial.geometry.boxes import xywh_to_xyxy, xyxy_to_xywh
from seatrial.geometry.overlap import pairwise_iou

_SAME_IOU = 0.5
_EDGE_SHARE = 0.01
_CREDIBLE_SHARE = 0.25


def _partners(a: Detections, b: Detections, window_xyxy: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a and b that are each other's best match, judged only by what lies in the window."""
    if not len(a) or not len(b):
        return np.zeros(0, int), np.zeros(0, int)
    boxes = [a.xywh, b.xywh]
    if window_xyxy is not None:
        limits = np.tile(window_xyxy[:2], 2), np.tile(window_xyxy[2:], 2)
        boxes = [xyxy_to_xywh(xywh_to_xyxy(own).clip(*limits)) for own in boxes]
    overlap = pairwise_iou(*boxes)
    affinity = overlap * (overlap > _SAME_IOU) * (a.label[:, None] == b.label) * np.outer(a.score, b.score)
    best = affinity.argmax(1)
    rows = np.flatnonzero((affinity.argmax(0)[best] == np.arange(len(a))) & affinity.any(1))
    return rows, best[rows]


def fuse_views(a: Detections, b: Detections) -> Detections:
    """Weighted NMS: a pair becomes its mean box, weighted by score. Scores are means over both views."""
    mine, theirs = _partners(a, b)
    both = Detections.joined([a, b])
    total = a.score[mine] + b.score[theirs]
    both.xywh[mine] += (b.score[theirs] / total)[:, None] * (b.xywh[theirs] - a.xywh[mine])
    both.score[mine] = total
    both.score[:] /= 2
    return both.take(np.delete(np.arange(len(both)), len(a) + theirs))


def _is_cut(found: Detections, tile: np.ndarray, whole: np.ndarray) -> np.ndarray:
    near = np.abs(xywh_to_xyxy(found.xywh) - tile) < max(_EDGE_SHARE * (tile[2:] - tile[:2]).max(), 2)
    return (near & (tile != whole)).any(1)


def merge_tiles(tiles: Mapping[tuple[int, int], Detections], grid: np.ndarray) -> Detections:
    """Boxes that agree where their tiles overlap are one object, which takes the best score among them.

    Its box is the best that no tile's edge cuts, or else the bounds of the pieces.
    """
    whole, links = np.concatenate([grid[0, 0, :2], grid[-1, -1, 2:]]), [np.zeros((2, 0), int)]
    starts = dict(zip(tiles, np.cumsum([0, *map(len, tiles.values())]), strict=False))
    for cell, (down, across) in product(tiles, product(range(3), range(-2, 3))):
        if (other := (cell[0] + down, cell[1] + across)) > cell and other in tiles:
            first, second = np.maximum(grid[cell], grid[other])[:2], np.minimum(grid[cell], grid[other])[2:]
            if (first < second).all():
                mine, theirs = _partners(tiles[cell], tiles[other], np.concatenate([first, second]))
                links.append(np.array([starts[cell] + mine, starts[other] + theirs]))
    found, ends = Detections.joined(list(tiles.values())), np.hstack(links)
    if not len(found):
        return found
    graph = scipy.sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(found), len(found)))
    objects, owner = scipy.sparse.csgraph.connected_components(graph, directed=False)
    cut = np.concatenate([_is_cut(own, grid[cell], whole) for cell, own in tiles.items()])

    best = np.zeros(objects)
    np.maximum.at(best, owner, found.score)
    credible, corners = found.score >= _CREDIBLE_SHARE * best[owner], xywh_to_xyxy(found.xywh)
    order = np.lexsort((-found.score, cut, ~credible, owner))
    leader = order[np.searchsorted(owner[order], np.arange(objects))]
    bounds, pieces = corners[leader], credible & cut[leader][owner]
    np.minimum.at(bounds[:, :2], owner[pieces], corners[pieces, :2])
    np.maximum.at(bounds[:, 2:], owner[pieces], corners[pieces, 2:])
    return Detections.of(found.image[leader], found.label[leader], xyxy_to_xywh(bounds), best)
