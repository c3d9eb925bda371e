from pathlib import Path

import pytest
from making import write

from seatrial import InputError
from seatrial.study.spec import read_study

STUDY = """data = "set"
seeds = [1, 2]

[train]
epochs = 5

[entries.plain]
model = "yolo11n"

[entries.long]
model = "yolov8s"
epochs = 9
"""


def test_entries_override_train_and_paths_follow_the_file(tmp_path):
    study = read_study(write(tmp_path / "deep" / "s.toml", "\ufeff" + STUDY.replace("\n", "\r\n")))
    assert [(entry.model, entry.recipe.epochs) for entry in study.entries.values()] == [("yolo11n", 5), ("yolov8s", 9)]
    assert study.data == tmp_path / "deep" / "set"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", r"s\.toml:2: unknown key 'seed'\. Did you mean 'seeds'"),
        ("seeds = [1, 2]", "metrik = 'map'", "Did you mean 'metric'"),
        ("epochs = 5", "epoch = 5", r"s\.toml:5: \[train\]: unknown key 'epoch'\. Did you mean 'epochs'"),
        ("epochs = 9", "epochs = 0", r"s\.toml:12: \[entries\.long\]: epochs = 0"),
        ("epochs = 9", "size = 100", "multiple of 32"),
        ("yolov8s", "yolo8s", r"s\.toml:11: .*Did you mean 'yolov8s'"),
        ('model = "yolo11n"', "", r"\[entries\.plain\]: give the name of a `model`"),
        ("[1, 2]", "[1, 1]", "twice"),
        ("seeds = [1, 2]", "baseline = 'plan'", "Did you mean 'plain'"),
        ('"set"', '"C:\\data"', "single quotes"),
        ('data = "set"', "", "`data`"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_study(write(tmp_path / "s.toml", STUDY.replace(old, new)))


@pytest.mark.parametrize("file", sorted((Path(__file__).parents[2] / "studies").glob("*.toml")), ids=lambda f: f.name)
def test_the_projects_studies_parse(file):
    assert len(read_study(file).entries) > 1
