"""The ground that two drone photographs both show. It relates them far better than their GPS fixes do."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from seatrial.geo.earth import measure_offsets
from seatrial.geo.photographs import PhotoLocator
from seatrial.geo.sightings import Sighting
from seatrial.imaging.images import UnreadableImageError, fitted_size, read_picture, resize

_LONG_SIDE = 1000
_FEATURES = 1500
_RATIO_TEST = 0.75
_MIN_MATCHES = 15
_INLIER_SHARE_OF_SIDE = 0.005
_PHOTOS_KEPT = 128
"""Enough to reach back to the last leg of a flight, at under a megabyte each."""
_INLIER_METRES = 0.5
_MAX_SHIFT_OVER_ERROR = 2


class Photo(NamedTuple):
    file: Path
    locator: PhotoLocator

    def cast_centre(self, sighting: Sighting) -> np.ndarray:
        """(2,) metres east and north of the drone."""
        return self.locator.cast_rays(np.reshape(sighting.box_xyxy, (1, 2, 2)).mean(1))[0]


class _Features(NamedTuple):
    points_xy: np.ndarray
    descriptors: np.ndarray


def _find_features(file: Path, size: tuple[int, int]) -> _Features | None:
    small_size = fitted_size(np.array(size), min(_LONG_SIDE, max(size)))
    try:
        pixels = np.asarray(read_picture(file, least=int(small_size.min()), mode="L"))
    except UnreadableImageError:
        return None
    keypoints, descriptors = cv2.SIFT.create(_FEATURES).detectAndCompute(resize(pixels, small_size.tolist()), None)
    if len(keypoints) < _MIN_MATCHES:
        return None
    return _Features(np.array([keypoint.pt for keypoint in keypoints]) * size / small_size, descriptors)


class SharedGround:
    def __init__(self) -> None:
        self.photos: dict[str, Photo] = {}
        """By the names that their sightings have."""
        self._find_features = lru_cache(_PHOTOS_KEPT)(_find_features)
        self._fit_once = lru_cache(_PHOTOS_KEPT)(self._fit)

    def match(self, a: Photo, b: Photo) -> tuple[np.ndarray, np.ndarray] | None:
        """The pixels of each that show the same ground."""
        features_a = self._find_features(a.file, a.locator.size)
        features_b = self._find_features(b.file, b.locator.size)
        if features_a is None or features_b is None:
            return None
        nearest = cv2.BFMatcher().knnMatch(features_a.descriptors, features_b.descriptors, 2)
        matches = [best for best, second in nearest if best.distance < _RATIO_TEST * second.distance]
        if len(matches) < _MIN_MATCHES:
            return None
        points_a = features_a.points_xy[[match.queryIdx for match in matches]]
        points_b = features_b.points_xy[[match.trainIdx for match in matches]]
        _, inliers = cv2.findHomography(points_a, points_b, cv2.RANSAC, _INLIER_SHARE_OF_SIDE * max(b.locator.size))
        if inliers is None or inliers.sum() < _MIN_MATCHES:
            return None
        is_inlier = inliers.ravel() > 0
        return points_a[is_inlier], points_b[is_inlier]

    def _fit(self, name_a: str, name_b: str) -> np.ndarray | None:
        """(2, 3): the shift, turn and zoom from the ground around one drone to that around the other.

        Unlike a homography, it still holds out on the water when all the features lie on one bank.
        """
        a = self.photos[name_a]
        b = self.photos[name_b]
        matched = self.match(a, b)
        if matched is None:
            return None
        ground_a = a.locator.cast_rays(matched[0])
        ground_b = b.locator.cast_rays(matched[1])
        is_placed = np.isfinite(ground_a + ground_b).all(1)
        if is_placed.sum() < _MIN_MATCHES:
            return None
        baseline = measure_offsets(a.locator.shot.position, b.locator.shot.position[None])
        shifts = np.linalg.norm(baseline + ground_b - ground_a, axis=1)
        errors = np.hypot(a.locator.estimate_errors(matched[0]), b.locator.estimate_errors(matched[1]))
        if np.nanmedian(shifts / errors) > _MAX_SHIFT_OVER_ERROR:
            return None  # what they share has moved, as a vessel's deck does
        transform, inliers = cv2.estimateAffinePartial2D(
            ground_a[is_placed], ground_b[is_placed], ransacReprojThreshold=_INLIER_METRES
        )
        return transform if transform is not None and inliers.sum() >= _MIN_MATCHES else None

    def measure_gap(self, a: Sighting, b: Sighting) -> float | None:
        """The metres between their centres, if both are in photographs that share ground."""
        if a.image not in self.photos or b.image not in self.photos:
            return None
        transform = self._fit_once(a.image, b.image)
        if transform is None:
            return None
        carried = transform @ np.append(self.photos[a.image].cast_centre(a), 1)
        return float(np.linalg.norm(carried - self.photos[b.image].cast_centre(b)))
