"""A pinhole camera that turns.

Its axes, like a ship's, are forward, right and down. Angles are roll, pitch and yaw in radians: right side down,
nose up and to the right. A positive roll therefore turns the picture anticlockwise.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation


def attitude(angles: np.ndarray) -> Rotation:
    """From the camera's axes to the world's."""
    return Rotation.from_euler("xyz", angles)


def turn_to_angles(angles: np.ndarray) -> np.ndarray:
    """(N, 3, 3) matrices that make small turns about the camera's own axes into changes of these angles."""
    sine, cosine, pitch = np.sin(angles[:, 0]), np.cos(angles[:, 0]), angles[:, 1]
    zero = np.zeros(len(angles))
    rows = [
        [zero + 1, sine * np.tan(pitch), cosine * np.tan(pitch)],
        [zero, cosine, -sine],
        [zero, sine / np.cos(pitch), cosine / np.cos(pitch)],
    ]
    return np.moveaxis(np.array(rows), -1, 0)


class Camera(NamedTuple):
    size: tuple[int, int]
    fov: float
    """From left to right, in radians."""

    @property
    def focal(self) -> float:
        return self.size[0] / 2 / np.tan(self.fov / 2)

    @property
    def matrix(self) -> np.ndarray:
        """From a direction to a pixel, whose centre is at whole numbers."""
        width, height = self.size
        return np.array([[(width - 1) / 2, self.focal, 0], [(height - 1) / 2, 0, self.focal], [1, 0, 0]])

    def rays(self, points: np.ndarray) -> np.ndarray:
        """Unit directions (N, 3) of pixels (N, 2)."""
        rays = np.column_stack([np.full(len(points), self.focal), points - self.matrix[:2, 0]])
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def homography(self, source: Rotation, target: Rotation) -> np.ndarray:
        """From the pixels of far things at one attitude to those at another."""
        return self.matrix @ (target.inv() * source).as_matrix() @ np.linalg.inv(self.matrix)
