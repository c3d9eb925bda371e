"""How often the horizon is found in real pictures, and how often it is the top of the water in their masks.

    python benchmarks/horizons.py IMAGES MASKS [--water 222,168,51]

The two folders pair up in the order of their names. The true line is the one that the top of the water follows most
and passes least. A found line is right within a degree and three pixels of it.
"""

import argparse
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from seatrial.video.camera import Camera
from seatrial.video.horizon import find_horizon


def waterline(water):
    """Its slope and its height at the middle column, or None where the water has no straight top."""
    width, rng = water.shape[1], np.random.default_rng(0)
    across, top = np.arange(width) - (width - 1) / 2, np.where(water.any(0), water.argmax(0) - 0.5, 1e4)
    left, right = rng.integers(0, 0.4 * width, 600), rng.integers(0.6 * width, width, 600)
    slopes = (top[right] - top[left]) / (across[right] - across[left])
    misses = top - top[left, None] - slopes[:, None] * (across - across[left, None])
    on = np.abs(misses[((np.abs(misses) < 1.5).sum(1) - 2 * (misses < -3).sum(1)).argmax()]) < 1.5
    return np.polyfit(across[on], top[on], 1) if on.mean() > 0.3 else None


def outcome(image, mask, colour):
    grey = cv2.imread(image, cv2.IMREAD_GRAYSCALE)
    if (found := find_horizon(grey, camera := Camera(grey.shape[::-1], 1.0))) is None:
        return "not found"
    (roll, pitch), true = found.angles, waterline(np.abs(cv2.imread(mask, cv2.IMREAD_COLOR_RGB) - colour).sum(2) < 100)
    height = camera.matrix[1, 0] + np.tan(pitch) * camera.focal / np.cos(roll)
    right = true is not None and abs(np.degrees(roll + np.arctan(true[0]))) < 1 and abs(height - true[1]) < 3
    return "right" if right else "wrong"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("--water", default="222,168,51", help="its red, green and blue in the masks")
    options = parser.parse_args()
    pairs = zip(*(sorted(folder.iterdir()) for folder in options.folders), strict=True)
    print(dict(Counter(outcome(*pair, np.array(options.water.split(","), int)) for pair in pairs)))
