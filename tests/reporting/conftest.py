import shutil

import numpy as np
import pytest
from making import HOSTILE, results, write

import seatrial


@pytest.fixture(scope="session")
def study(survey, tmp_path_factory):
    """Three entries made elsewhere, on pictures with a leak, with names that try to be code."""
    folder = tmp_path_factory.mktemp("study")
    for number, file in enumerate(sorted(survey.glob("*.jpg"))):
        split = folder / "set" / ("train", "val", "test", "test")[number % 4]
        split.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, split)
        shutil.copy(file.with_suffix(".txt"), split)
    shutil.copy(survey / "line000_002.jpg", folder / 'set/train/<b>"copy.jpg')
    write(folder / "set/classes.txt", f"{HOSTILE}\ntyre")
    truth = seatrial.load(folder / "set")
    paths = truth.images.path[truth.boxes.image]
    boxes = list(zip(paths, truth.boxes.label.tolist(), truth.boxes.xywh.tolist(), strict=True))
    rng = np.random.default_rng(0)
    entries = ""
    for name, skill in {HOSTILE: 0.95, "middling": 0.6, "poor": 0.3}.items():
        for seed in range(3):
            hits = [(*box, rng.uniform(0.3, 1)) for box in boxes if rng.random() < skill]
            alarms = [(path, 1, [2, 2, 9, 9], rng.uniform(0, 0.6)) for path in truth.images.path]
            for split in ("val", "test"):
                in_split = [detection for detection in hits + alarms if detection[0].startswith(split)]
                write(folder / f"{skill}/{split}{seed}.json", results(*in_split))
        entries += f"[entries.'{name}']\npredictions = '{skill}/test*'\nvalidation = '{skill}/val*'\n"
    seatrial.run(write(folder / "s.toml", f"data = 'set'\n{entries}"), folder / "out")
    return folder
