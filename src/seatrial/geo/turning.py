"""Finding drone photographs that were turned upside down after the flight.

People turn the pictures of every second leg so that all face one way, and viewers keep the gimbal's tags as they were.
Only the ground that two photographs share can show it.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from seatrial.geo.earth import measure_offsets
from seatrial.geo.shared_ground import Photo, SharedGround

_CLEARLY_BETTER = 2.5


def tell_if_turned(photo: Photo, neighbour: Photo, ground: SharedGround) -> bool | None:
    """None unless one answer puts the ground that they share in one place, and the other clearly does not."""
    matched = ground.match(photo, neighbour)
    if matched is None:
        return None
    points, neighbour_points = matched
    baseline = measure_offsets(photo.locator.shot.position, neighbour.locator.shot.position[None])
    gaps = {False: np.inf, True: np.inf}
    neighbour_ways = (False, True) if neighbour.locator.shot.was_edited else (False,)
    for is_turned, is_neighbour_turned in product((False, True), neighbour_ways):
        own_ground = replace(photo.locator, is_turned=is_turned).cast_rays(points)
        neighbour_ground = replace(neighbour.locator, is_turned=is_neighbour_turned).cast_rays(neighbour_points)
        gap = np.median(np.linalg.norm(baseline + neighbour_ground - own_ground, axis=1))
        gaps[is_turned] = np.fmin(gaps[is_turned], gap)

    usual_error = np.median(np.nan_to_num(photo.locator.estimate_errors(points)))
    is_turned = bool(gaps[True] < gaps[False])
    fits = gaps[is_turned] <= 2 * usual_error
    is_clear = gaps[not is_turned] > max(_CLEARLY_BETTER * gaps[is_turned], usual_error)
    return is_turned if fits and is_clear else None
