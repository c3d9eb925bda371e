"""Batch norm and SiLU as two passes forward and two backward, over channels-last float32 or bfloat16 maps.

Maps come as (PARTS, rows, lanes): a row holds several whole pixels, so that narrow maps fill the vector
registers too. The parts are fixed, so sums do not depend on the number of threads. NumPy has no bfloat16, so
those maps are uint16.
"""

from typing import Any

import numpy as np
from numba import njit, prange, types
from numba.extending import overload

PARTS = 16
F = np.float32
_OPTIONS = {"fastmath": {"contract", "arcp", "nsz"}, "error_model": "numpy"}
_kernel = njit(cache=True, nogil=True, parallel=True, **_OPTIONS)


def _load(value: Any) -> Any:
    """A stored value as float32. Only Numba calls it."""


def _stored(value: Any, like: Any) -> Any:
    """A float32 in the type of the array `like`. Only Numba calls it."""


@overload(_load, strict=False)
def _typed_load(value: Any) -> Any:
    if value == types.float32:
        return lambda value: value
    return lambda value: np.uint32(np.uint32(value) << 16).view(F)


@overload(_stored, strict=False)
def _typed_stored(value: Any, like: Any) -> Any:
    if like.dtype == types.float32:
        return lambda value, like: value
    return lambda value, like: np.uint16(np.uint32(F(value).view(np.uint32) + 0x8000) >> 16)


@njit(**_OPTIONS)
def _sigmoid(z: float) -> float:
    """To 4e-6, in operations that vectorise: 2 to a whole power, times a series for the rest."""
    power = min(max(z * F(-np.log2(np.e)), F(-100)), F(100))
    whole = np.rint(power)
    x = (power - whole) * F(np.log(2))
    series = F(1) + x * (F(1) + x * (F(1 / 2) + x * (F(1 / 6) + x * (F(1 / 24) + x * F(1 / 120)))))
    return F(1) / (F(1) + series * np.int32(np.int32(np.int32(whole) + 127) << 23).view(F))


@njit(inline="always")
def _by_lane(values: np.ndarray, lanes: int) -> np.ndarray:
    tiled = np.empty(lanes, F)
    for lane in range(lanes):
        tiled[lane] = values[lane % len(values)]
    return tiled


@njit(inline="always")
def _by_channel(sums: np.ndarray, channels: int) -> np.ndarray:
    totals = np.zeros(channels)
    for row in sums.reshape(-1, channels):
        for channel in range(channels):
            totals[channel] += row[channel]
    return totals


@njit(**_OPTIONS)
def _moments(x: np.ndarray, origin: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    for row in range(len(x)):
        for lane in range(x.shape[1]):
            away = _load(x[row, lane]) - origin[lane]
            sums[lane] += away
            squares[lane] += away * away


@njit(**_OPTIONS)
def _activate(x: np.ndarray, gain: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(x)):
        for lane in range(x.shape[1]):
            z = _load(x[row, lane]) * gain[lane] + shift[lane]
            out[row, lane] = _stored(z * _sigmoid(z), out)


@njit(**_OPTIONS)
def _through_silu(
    x: np.ndarray, flow: np.ndarray, terms: np.ndarray, out: np.ndarray, sums: np.ndarray, products: np.ndarray
) -> None:
    mean, gain, shift = terms[0], terms[1], terms[2]
    for row in range(len(x)):
        for lane in range(x.shape[1]):
            value = _load(x[row, lane])
            z = value * gain[lane] + shift[lane]
            gate = _sigmoid(z)
            slope = _load(flow[row, lane]) * gate * (F(1) + z * (F(1) - gate))
            out[row, lane] = _stored(slope, out)
            sums[lane] += slope
            products[lane] += slope * (value - mean[lane])


@njit(**_OPTIONS)
def _through_norm(x: np.ndarray, gain: np.ndarray, pull: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(x)):
        for lane in range(x.shape[1]):
            slope = _load(out[row, lane]) * gain[lane] + _load(x[row, lane]) * pull[lane] + shift[lane]
            out[row, lane] = _stored(slope, out)


@_kernel
def moments(x: np.ndarray, origin: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    for part in prange(len(x)):
        _moments(x[part], origin, sums[part], squares[part])


@_kernel
def activate(x: np.ndarray, gain: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    for part in prange(len(x)):
        _activate(x[part], gain, shift, out[part])


@_kernel
def through_silu(
    x: np.ndarray, flow: np.ndarray, terms: np.ndarray, out: np.ndarray, sums: np.ndarray, products: np.ndarray
) -> None:
    for part in prange(len(x)):
        _through_silu(x[part], flow[part], terms, out[part], sums[part], products[part])


@_kernel
def through_norm(x: np.ndarray, gain: np.ndarray, pull: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    for part in prange(len(x)):
        _through_norm(x[part], gain, pull, shift, out[part])


@njit(cache=True, nogil=True)
def forward(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    running_mean: np.ndarray,
    running_variance: np.ndarray,
    momentum: float,
    eps: float,
    out: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `out` and move the running statistics. Returns what `backward` takes as `terms` and `inverse`."""
    channels, lanes = len(weight), x.shape[2]
    count = x.size // channels
    # Moments about the first pixel do not cancel where a channel's mean is far from zero.
    first = np.array([_load(value) for value in x[0, 0, :channels]])
    sums, squares = np.zeros((len(x), lanes), F), np.zeros((len(x), lanes), F)
    moments(x, _by_lane(first, lanes), sums, squares)
    away = _by_channel(sums, channels) / count
    mean, variance = first + away, np.maximum(_by_channel(squares, channels) / count - away * away, 0)
    running_mean += momentum * (mean - running_mean)
    running_variance += momentum * (variance * count / (count - 1) - running_variance)
    inverse = 1 / np.sqrt(variance + eps)
    gain = weight * inverse
    terms = np.stack((_by_lane(mean, lanes), _by_lane(gain, lanes), _by_lane(bias - mean * gain, lanes)))
    activate(x, terms[1], terms[2], out)
    return terms, inverse


@njit(cache=True, nogil=True)
def backward(
    x: np.ndarray, flow: np.ndarray, terms: np.ndarray, inverse: np.ndarray, out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `out` with the gradient of `x`, given `flow`, that of the output. Returns those of weight and bias."""
    channels, lanes = len(inverse), x.shape[2]
    sums, products = np.zeros((len(x), lanes), F), np.zeros((len(x), lanes), F)
    through_silu(x, flow, terms, out, sums, products)
    of_bias, of_weight = _by_channel(sums, channels), _by_channel(products, channels) * inverse
    share = terms[1, :channels] * (channels / x.size)
    pull = -share * of_weight * inverse
    shift = -share * of_bias - pull * terms[0, :channels]
    through_norm(x, terms[1], _by_lane(pull, lanes), _by_lane(shift, lanes), out)
    return of_weight.astype(F), of_bias.astype(F)
