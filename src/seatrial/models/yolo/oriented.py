"""Oriented boxes as tensors (..., 5): an upright box's two corners, and its clockwise turn about its centre."""

from typing import NamedTuple

import torch
from torch import Tensor

_EPS = 1e-7
_QUARTER_TURN = torch.pi / 2
VARIANCE_FLOOR = 0.01
"""In squared grid units. Added in a loss, it keeps the gradients of a box without area finite."""


def is_oriented(boxes: Tensor) -> bool:
    return boxes.shape[-1] == 5


def rotate(points: Tensor, angles: Tensor) -> Tensor:
    """Points (..., 2) turned clockwise about the origin by angles (..., 1)."""
    x, y = points.chunk(2, -1)
    cos = angles.cos()
    sin = angles.sin()
    return torch.cat([x * cos - y * sin, x * sin + y * cos], -1)


def split_boxes(boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Their centres (..., 2), sides (..., 2) and angles (..., 1)."""
    top_left, bottom_right, angles = boxes.split([2, 2, 1], -1)
    return (top_left + bottom_right) / 2, bottom_right - top_left, angles


def find_nearest_representation(sides: Tensor, angles: Tensor, near: Tensor) -> tuple[Tensor, Tensor]:
    """The sides and angles of the same rectangles, within an eighth of a turn of the angles `near`."""
    quarter_turns = torch.round((near - angles) / _QUARTER_TURN)
    is_swapped = quarter_turns.remainder(2) == 1
    return torch.where(is_swapped, sides.roll(1, -1), sides), angles + _QUARTER_TURN * quarter_turns


class Gaussian(NamedTuple):
    """The mean and covariance of a point spread evenly over a box. It does not depend on how the box is spelled."""

    x: Tensor
    y: Tensor
    xx: Tensor
    xy: Tensor
    yy: Tensor
    root_determinant: Tensor

    @classmethod
    def from_boxes(cls, boxes: Tensor, variance_floor: float = 0.0) -> "Gaussian":
        left, top, right, bottom, angle = boxes.movedim(-1, 0).contiguous()
        along = (right - left).square() / 12 + variance_floor
        across = (bottom - top).square() / 12 + variance_floor
        cos = angle.cos()
        sin = angle.sin()
        return cls(
            x=(left + right) / 2,
            y=(top + bottom) / 2,
            xx=along * cos.square() + across * sin.square(),
            xy=(along - across) * cos * sin,
            yy=along * sin.square() + across * cos.square(),
            root_determinant=(along * across).sqrt(),
        )


def compare_gaussians(a: Gaussian, b: Gaussian) -> tuple[Tensor, Tensor]:
    """The determinant of the sum S of their covariances, and d'S^-1 d for the offset d of their means."""
    xx = a.xx + b.xx
    xy = a.xy + b.xy
    yy = a.yy + b.yy
    dx = a.x - b.x
    dy = a.y - b.y
    determinant = (xx * yy - xy.square()).clamp(min=_EPS)
    return determinant, (yy * dx.square() - 2 * xy * dx * dy + xx * dy.square()) / determinant


def probiou(a: Tensor, b: Tensor, variance_floor: float = 0.0) -> Tensor:
    """One less the Hellinger distance of the boxes as Gaussians (Llerena et al., 2021). Boxes broadcast."""
    first = Gaussian.from_boxes(a, variance_floor)
    second = Gaussian.from_boxes(b, variance_floor)
    determinant, mahalanobis = compare_gaussians(first, second)
    shape_term = (determinant / (4 * first.root_determinant * second.root_determinant + _EPS)).log() / 2
    bhattacharyya = (mahalanobis / 4 + shape_term).clamp(_EPS, 50)  # past that, exp gives slow subnormal numbers
    return 1 - (1 - (-bhattacharyya).exp() + _EPS).sqrt()
