"""Keypoints that survive a turn, a zoom and a flip, and the motion on which their matches agree.

They are like ORB's (Rublee et al., 2011), with three differences: they are blobs, which faint and noisy pictures
have where they lack corners; a code has 64 bits; and a mirrored patch has the same code.
Points and directions are complex numbers, x + iy, in pixels of the thumbnail.
"""

import cv2
import numpy as np
from numba import njit, types
from numba.extending import intrinsic

KEYPOINT = np.dtype([("x", np.uint8), ("y", np.uint8), ("angle", np.uint8), ("level", np.uint8), ("mirrored", bool)])
"""`angle` is in 256ths of a turn, from x towards y. `level` counts the steps down the pyramid."""

_PER_LEVEL = (72, 48, 32, 20)
MAX_KEYPOINTS = sum(_PER_LEVEL)
_LEVEL_STEP = 2 ** (1 / 3)
_RADIUS = 11
"""Of a patch, in pixels of its level."""
_MARGIN = 5
"""No keypoint is nearer the edge. Its patch may reach past it, and is mirrored there."""
_EDGE_PENALTY = 0.12
_MIN_STRENGTH = 0.02
_MIN_DISTINCTION = 6
"""Bits. Two patches of one picture that differ in no more count as one patch that recurs."""
_MAX_DISTANCE = 14
"""Bits in which the codes of a match may differ."""


def _lay_out_samples() -> np.ndarray:
    """64 offsets that cover a ring evenly, as a sunflower's seeds do. The middle is alike in all blobs."""
    index = np.arange(64)
    radii = np.sqrt(np.interp(index, [0, 63], [2.5**2, (_RADIUS - 0.1) ** 2]))
    golden_angle = np.pi * (3 - np.sqrt(5))
    return radii * np.exp(1j * golden_angle * index)


_SAMPLES = _lay_out_samples()
_LEAN = np.sin(2 * np.angle(_SAMPLES)) * np.exp(-(np.abs(_SAMPLES) ** 2) / 50)
"""Weights that are positive in two opposite quadrants of a patch and negative in the others."""
_DIRECTIONS = np.exp(2j * np.pi * np.arange(256) / 256)
_SCALES = _LEVEL_STEP ** np.arange(len(_PER_LEVEL))


@intrinsic
def count_bits(typing_context, word):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
    """The processor's population count, for use inside kernels. Numba lacks `np.bitwise_count`."""
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@njit(cache=True, nogil=True, inline="always")
def _interpolate(image: np.ndarray, point: complex) -> float:
    column = int(point.real)
    row = int(point.imag)
    across = point.real - column
    upper = image[row, column] + across * (image[row, column + 1] - image[row, column])
    lower = image[row + 1, column] + across * (image[row + 1, column + 1] - image[row + 1, column])
    return upper + (point.imag - row) * (lower - upper)


@njit(cache=True, nogil=True)
def _describe(detail: np.ndarray, centres: np.ndarray, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's code, which is the sign of `detail` at the samples, and whether it was read mirrored."""
    codes = np.zeros(len(centres), np.uint64)
    mirrored = np.zeros(len(centres), np.bool_)
    for index in range(len(centres)):
        direction = _DIRECTIONS[angles[index]]
        plain_code = np.uint64(0)
        mirrored_code = np.uint64(0)
        lean = 0.0
        for bit in range(64):
            plain = _interpolate(detail, centres[index] + direction * _SAMPLES[bit])
            opposite = _interpolate(detail, centres[index] + direction * _SAMPLES[bit].conjugate())
            plain_code |= np.uint64(plain > 0) << np.uint64(bit)
            mirrored_code |= np.uint64(opposite > 0) << np.uint64(bit)
            lean += (plain - opposite) * _LEAN[bit]
        # A flip changes the side to which a patch leans, so reading from that side undoes it.
        mirrored[index] = lean < 0
        codes[index] = mirrored_code if mirrored[index] else plain_code
    return codes, mirrored


def _detect_on_level(grey: np.ndarray, free: np.ndarray, level: int) -> tuple[np.ndarray, np.ndarray]:
    smooth = cv2.GaussianBlur(grey, (9, 9), 1.6)
    background = cv2.GaussianBlur(smooth, (19, 19), 3.5)
    detail = smooth - background
    curve_across = cv2.Sobel(smooth, -1, 2, 0)
    curve_down = cv2.Sobel(smooth, -1, 0, 2)
    hessian = curve_across * curve_down - cv2.Sobel(smooth, -1, 1, 1) ** 2
    # As in Harris's measure, the trace counts against edges and ridges, whose points all look alike.
    blobness = hessian - _EDGE_PENALTY * (curve_across + curve_down) ** 2
    # Blobness grows as the square of the contrast. With one power divided out, objects still rank above noise.
    strength = blobness / (cv2.blur(np.abs(detail), (13, 13)) + 0.2)
    is_peak = (strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))) & (strength > _MIN_STRENGTH)
    rows, columns = np.array(np.nonzero(is_peak[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN])) + _MARGIN
    x = ((columns + 0.5) * (free.shape[1] / grey.shape[1])).astype(int)
    y = ((rows + 0.5) * (free.shape[0] / grey.shape[0])).astype(int)
    ranked = np.argsort(-strength[rows, columns], kind="stable")
    chosen = ranked[free[y, x][ranked]][: _PER_LEVEL[level]]
    rows = rows[chosen]
    columns = columns[chosen]

    # A keypoint points up the slope of its surroundings.
    slope_across = background[rows, columns + 3] - background[rows, columns - 3]
    slope_down = background[rows + 3, columns] - background[rows - 3, columns]
    angles = np.round(np.arctan2(slope_down, slope_across) * (128 / np.pi)).astype(int) % 256
    padded = cv2.copyMakeBorder(detail, _RADIUS, _RADIUS, _RADIUS, _RADIUS, cv2.BORDER_REFLECT)
    codes, mirrored = _describe(padded, (columns + _RADIUS) + 1j * (rows + _RADIUS), angles)

    keypoints = np.empty(len(chosen), KEYPOINT)
    keypoints["x"] = x[chosen]
    keypoints["y"] = y[chosen]
    keypoints["angle"] = angles
    keypoints["level"] = level
    keypoints["mirrored"] = mirrored
    return keypoints, codes


def detect_keypoints(grey: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keypoints of a float32 thumbnail that lie in the mask `free`, and their uint64 codes."""
    levels = []
    for level, scale in enumerate(_SCALES):
        size = [round(side / scale) for side in free.shape[::-1]]
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR)
        levels.append(_detect_on_level(grey, free, level))
    keypoints, codes = zip(*levels, strict=True)
    return _keep_distinctive(np.concatenate(keypoints), np.concatenate(codes))


@njit(cache=True, nogil=True)
def _keep_distinctive(keypoints: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A patch that recurs within its own picture, as along a nadir or a horizon, cannot tell pictures apart."""
    distinctive = np.ones(len(codes), np.bool_)
    for a in range(len(codes)):
        for b in range(a):
            if count_bits(codes[a] ^ codes[b]) <= _MIN_DISTINCTION:
                step = complex(keypoints[a]["x"], keypoints[a]["y"]) - complex(keypoints[b]["x"], keypoints[b]["y"])
                if abs(step) > _RADIUS:
                    distinctive[a] = False
                    distinctive[b] = False
    return keypoints[distinctive], codes[distinctive]


@njit(cache=True, nogil=True)
def find_consensus(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A mask of the largest set of matches, `first[i]` with `second[i]`, that agree on one motion.

    A single match implies a similarity transform, since keypoints have a direction and a scale. Each is tried.
    """
    count = len(first)
    flipped = np.empty(count, np.bool_)
    target = np.empty(count, np.complex128)
    source = np.empty(count, np.complex128)
    rotation = np.empty(count, np.complex128)  # with the zoom as its length
    for match in range(count):
        a = first[match]
        b = second[match]
        flipped[match] = a["mirrored"] != b["mirrored"]
        target[match] = complex(a["x"], a["y"])
        source[match] = complex(b["x"], b["y"])
        direction = _DIRECTIONS[b["angle"]]
        if flipped[match]:
            source[match] = source[match].conjugate()
            direction = direction.conjugate()
        rotation[match] = _DIRECTIONS[a["angle"]] * direction.conjugate() * _SCALES[a["level"]] / _SCALES[b["level"]]

    best = np.zeros(count, np.bool_)
    agrees = np.zeros(count, np.bool_)
    best_count = 0
    for anchor in range(count):
        for match in range(count):
            step = target[match] - target[anchor]
            error = step - rotation[anchor] * (source[match] - source[anchor])
            agrees[match] = (
                flipped[match] == flipped[anchor]
                and _square(rotation[match] - rotation[anchor]) < 0.5**2 * _square(rotation[anchor])
                # The anchor's direction is rough, so the tolerance grows with the distance from it.
                and _square(error) < 3**2 + 0.25**2 * _square(step)
                # One blob that was found on two levels is not a second witness.
                and (match == anchor or _square(step) > 3**2)
            )
        if agrees.sum() > best_count:
            best_count = int(agrees.sum())
            best[:] = agrees
    return best


@njit(cache=True, nogil=True, inline="always")
def _square(number: complex) -> float:
    return number.real * number.real + number.imag * number.imag


@njit(cache=True, nogil=True)
def match_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each code of `first`, the index of the nearest in `second`, or -1 if none is near."""
    nearest = np.full(len(first), -1)
    for row in range(len(first)):
        least = _MAX_DISTANCE + 1
        for column in range(len(second)):
            distance = count_bits(first[row] ^ second[column])
            if distance < least:
                least = distance
                nearest[row] = column
    return nearest
