"""Overlaps of two oriented boxes, each given as 8 corner coordinates in clockwise order."""

import math

import numpy as np
from numba import njit

_KERNEL = {"cache": True, "nogil": True}


@njit(**_KERNEL)
def quad_area(box: np.ndarray) -> float:
    return abs((box[4] - box[0]) * (box[7] - box[3]) - (box[5] - box[1]) * (box[6] - box[2])) / 2


@njit(**_KERNEL)
def rotated_iou(convex: np.ndarray, other: np.ndarray) -> float:
    """Exact: `other` is clipped by each edge of `convex` (Sutherland and Hodgman, 1974)."""
    points, count = np.empty((2, 64, 2)), 4
    for i in range(4):
        # About a shared origin, so that far-off coordinates cost no precision.
        points[0, i, 0], points[0, i, 1] = other[2 * i] - convex[0], other[2 * i + 1] - convex[1]
    for edge in range(4):
        old, new, kept = edge % 2, 1 - edge % 2, 0
        x, y = convex[2 * edge] - convex[0], convex[2 * edge + 1] - convex[1]
        dx, dy = convex[(2 * edge + 2) % 8] - convex[2 * edge], convex[(2 * edge + 3) % 8] - convex[2 * edge + 1]
        for i in range(count):
            j = (i + 1) % count
            px, py, qx, qy = points[old, i, 0], points[old, i, 1], points[old, j, 0], points[old, j, 1]
            here, there = dx * (py - y) - dy * (px - x), dx * (qy - y) - dy * (qx - x)
            if here >= 0:
                points[new, kept, 0], points[new, kept, 1] = px, py
                kept += 1
            if (here >= 0) != (there >= 0):
                along = here / (here - there)
                points[new, kept, 0], points[new, kept, 1] = px + along * (qx - px), py + along * (qy - py)
                kept += 1
        count = kept
    twice = 0.0
    for i in range(count):
        j = (i + 1) % count
        twice += points[0, i, 0] * points[0, j, 1] - points[0, j, 0] * points[0, i, 1]
    shared = min(abs(twice) / 2, quad_area(convex), quad_area(other))
    return shared / (quad_area(convex) + quad_area(other) - shared) if shared > 0 else 0.0


@njit(**_KERNEL)
def _gaussian(box: np.ndarray) -> tuple[float, float, float, float, float]:
    """The centre, and the xx, xy and yy covariance of a point spread evenly over the box."""
    ux, uy = (box[2] - box[0] + box[4] - box[6]) / 2, (box[3] - box[1] + box[5] - box[7]) / 2
    vx, vy = (box[6] - box[0] + box[4] - box[2]) / 2, (box[7] - box[1] + box[5] - box[3]) / 2
    x, y = (box[0] + box[2] + box[4] + box[6]) / 4, (box[1] + box[3] + box[5] + box[7]) / 4
    return x, y, (ux * ux + vx * vx) / 12, (ux * uy + vx * vy) / 12, (uy * uy + vy * vy) / 12


@njit(**_KERNEL)
def _gaussian_terms(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float, float]:
    """The roots of the determinants of the two covariances and their sum S, and d'S^-1 d for the centres."""
    ax, ay, axx, axy, ayy = _gaussian(a)
    bx, by, bxx, bxy, byy = _gaussian(b)
    xx, xy, yy, dx, dy = axx + bxx, axy + bxy, ayy + byy, ax - bx, ay - by
    joint = max(xx * yy - xy * xy, 1e-24)
    root_a, root_b = math.sqrt(max(axx * ayy - axy * axy, 1e-48)), math.sqrt(max(bxx * byy - bxy * bxy, 1e-48))
    return root_a, root_b, math.sqrt(joint), (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / joint


@njit(**_KERNEL)
def prob_iou(a: np.ndarray, b: np.ndarray) -> float:
    """One less the Hellinger distance of the boxes as Gaussians (Llerena et al., 2021)."""
    root_a, root_b, root_sum, distance = _gaussian_terms(a, b)
    bhattacharyya = distance / 4 + math.log(root_sum * root_sum / (4 * root_a * root_b)) / 2
    return max(1 - math.sqrt(1 - math.exp(-min(max(bhattacharyya, 1e-7), 100)) + 1e-7), 0)


@njit(**_KERNEL)
def kf_iou(a: np.ndarray, b: np.ndarray) -> float:
    """Kalman-filter IoU (Yang et al., ICLR 2023). It ignores the centres and peaks at 1/3."""
    root_a, root_b, root_sum, _ = _gaussian_terms(a, b)
    # The fused covariance A - A(A + B)^-1 A has the determinant det A det B / det(A + B).
    fused = root_a * root_b / root_sum
    return fused / (root_a + root_b - fused)
