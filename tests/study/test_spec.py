import pickle
from pathlib import Path

import pytest
from making import write

import seatrial

pytest.importorskip("torch")

from seatrial import InputError
from seatrial.study.study_file import read_study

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
    assert [(entry.setup.model, entry.setup.recipe.epochs) for entry in study.entries.values()] == [
        ("yolo11n", 5),
        ("yolov8s", 9),
    ]
    assert study.data == tmp_path / "deep" / "set"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", r"s\.toml:2: unknown key 'seed'\. Did you mean 'seeds'"),
        ("seeds = [1, 2]", "metrik = 'map'", "Did you mean 'metric'"),
        ("epochs = 5", "epoch = 5", r"s\.toml:5: \[train\]: unknown key 'epoch'\. Did you mean 'epochs'"),
        ("epochs = 9", "epochs = 0", r"s\.toml:12: \[entries\.long\]: `epochs = 0`"),
        ("epochs = 9", "size = 100", "multiple of 32"),
        ("yolov8s", "yolo8s", r"s\.toml:11: .*Did you mean 'yolov8s'"),
        ('model = "yolo11n"', "", r"\[entries\.plain\]: give the name of a `model`"),
        ("yolov8s", "yolo11n+hsfpn+p2", r"s\.toml:11: .*cannot be combined"),
        ('"yolov8s"', '"yolo11n+sdfm"\nbatch = 1', "cannot train with batch = 1"),
        ("epochs = 9", "freeze = 4", r"s\.toml:12: .*Give `weights`"),
        ("epochs = 9", "weights = 'lost.pt'", r"s\.toml:12: .*no such weights"),
        ("epochs = 9", "size = []", "combinations"),
        ("epochs = 9", "tile = 5", "32 px or more"),
        ("epochs = 9", "augment = 'sonnar'", "Did you mean 'sonar'"),
        ('"yolov8s"', '"retinanet"\nclass_weights = true', "for YOLO models"),
        ("[train]", "[screen]\nkeep = 1\n[train]", "needs two more"),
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
def test_the_projects_studies_parse(file, tmp_path):
    for name in ("yolov5nu", "yolov8n", "yolov10n", "yolo11n", "yolov13n"):
        write(tmp_path / f"weights/{name}.pt", "")
    assert len(read_study(write(tmp_path / file.name, file.read_text())).entries) > 1


def test_lists_make_a_grid(tmp_path):
    grid = STUDY.replace('model = "yolov8s"', 'model = ["yolov8n", "YOLO11n + nwd + P2"]\nsize = [64, 96]\nflip = true')
    entries = read_study(write(tmp_path / "s.toml", grid), settings={"epochs": "2"}).entries
    assert list(entries)[1:3] == ["long yolov8n size=64", "long yolov8n size=96"]
    last = list(entries.values())[4]
    assert (last.setup.model, last.setup.recipe.size, last.setup.recipe.epochs, last.inference.flip) == (
        "yolo11n+p2+nwd",
        96,
        2,
        True,
    )


def test_a_model_has_its_own_defaults_beneath_the_preset_and_the_file(tmp_path):
    text = STUDY.replace('"yolov8s"', '"ssd300"\nsize = 640\naugment = "sonar"\nflip_ud = 0.1')
    recipe = read_study(write(tmp_path / "s.toml", text)).entries["long"].setup.recipe
    assert (recipe.size, recipe.optimizer, recipe.keep_nadir, recipe.flip_ud) == (300, "adamw", True, 0.1)


def test_a_wrong_setting_can_be_sent_to_another_process(tmp_path):
    with pytest.raises(InputError) as caught:
        seatrial.register(tmp_path, fov=0)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
