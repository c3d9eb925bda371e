"""Simulated test sets and detectors of known skill.

A detector's feel for an object is a sum of normal terms: its skill; the object's and the scene's own
difficulty; how this method happens to suit that object and that scene; and how this seed does. The feel sets
the score, the chance of a detection and how well its box fits. False alarms vary by scene, method and seed.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from seatrial.data.classes import Classes
from seatrial.data.dataset import Boxes, Dataset, Images
from seatrial.data.detections import Detections

SIDE = 1000


class Survey(NamedTuple):
    truth: Dataset
    group: np.ndarray
    difficulty: np.ndarray
    clutter: np.ndarray


def blank_images(count):
    return Images.of([f"{i}.jpg" for i in range(count)], np.full((count, 2), SIDE), id=list(range(count)))


def _random_boxes(rng, count):
    sides = np.exp(rng.uniform(np.log(12), np.log(160), (count, 1))) * rng.uniform(0.7, 1.3, (count, 2))
    return np.hstack([rng.random((count, 2)) * (SIDE - sides), sides])


def survey(rng, images, class_shares, boxes_per_image=2.0, groups=None, lopsided=0.0):
    """`lopsided` is the standard deviation of the logarithm of the groups' sizes."""
    count = len(images)
    group = np.arange(count)
    if groups:
        sizes = np.exp(lopsided * rng.standard_normal(groups))
        group = np.sort(np.append(np.arange(groups), rng.choice(groups, count - groups, p=sizes / sizes.sum())))
    scenes = group.max() + 1
    image = np.repeat(np.arange(count), rng.poisson(boxes_per_image, count))
    label = rng.choice(len(class_shares), len(image), p=class_shares)
    boxes = Boxes.of(image, label, _random_boxes(rng, len(image)), np.arange(len(image)))
    classes = Classes.of({i: f"class{i}" for i in range(len(class_shares))})
    difficulty = rng.normal(0, 1, len(image)) + rng.normal(0, 0.7, scenes)[group[image]]
    return Survey(Dataset(Path("simulated"), classes, images, boxes), group, difficulty, rng.normal(0, 0.5, scenes))


def runs(rng, scene, seeds, skill=0.0, seed_sd=0.15, false_alarms=1.5, fold=None):
    """One method's detections for each seed. With folds, each fold has training luck of its own."""
    boxes, group = scene.truth.boxes, scene.group
    scenes, of_box = len(scene.clutter), group[boxes.image]
    fold = np.zeros(len(group), int) if fold is None else fold
    method = 1 + skill - scene.difficulty + rng.normal(0, 0.5, len(boxes)) + rng.normal(0, 0.35, scenes)[of_box]
    clutter = scene.clutter + rng.normal(0, 0.25, scenes)
    for _ in range(seeds):
        luck = rng.normal(0, seed_sd, fold.max() + 1)[fold]
        feel = method + luck[boxes.image] + rng.normal(0, 0.6, len(boxes)) + rng.normal(0, 0.2, scenes)[of_box]
        seen = feel > -1.5
        slip = rng.normal(0, 1, (len(boxes), 4)) * (0.07 * np.exp(-0.2 * feel))[:, None]
        placed = boxes.xywh + np.tile(boxes.xywh[:, 2:], 2) * slip.clip(-0.9, 0.9)
        false = np.repeat(np.arange(len(group)), rng.poisson(false_alarms * np.exp(clutter[group] - luck)))
        logits = np.append(feel[seen], rng.normal(-1.3, 1, len(false)))
        yield Detections.of(
            np.append(boxes.image[seen], false),
            np.append(boxes.label[seen], rng.integers(len(scene.truth.classes.names), size=len(false))),
            np.vstack([placed[seen], _random_boxes(rng, len(false))]),
            1 / (1 + np.exp(-logits)),
        )
