import pytest

pytest.importorskip("torch")

import json

import numpy as np
from making import write
from scripted import list_stamps
from turned_boxes import make_ship, write_ships

import seatrial
from seatrial.data.fingerprint import fingerprint
from seatrial.messages import InputError
from seatrial.store.studies import StudyFolder
from seatrial.study.prepare import prepare
from seatrial.study.study_file import read_study

CODE = """
import torch
from seatrial.extend import Candidates, Detector

class Upright(Detector):
    box = (16.0, 16, 48, 48)

    def __init__(self, classes):
        super().__init__()
        self.unused = torch.nn.Linear(1, 1)

    def loss(self, images, targets):
        assert targets.boxes_xyxy.shape[-1] == len(self.box)
        return self.unused.weight.sum() * 0

    def propose(self, images):
        return Candidates(torch.tensor(self.box).expand(len(images), 1, -1), torch.full((len(images), 1, 1), 0.9))

class Right(Upright):
    oriented = True
    box = (12, 28, 52, 36, torch.pi / 4)

class Mirrored(Right):
    box = (12, 28, 52, 36, -torch.pi / 4)

MODELS = {"upright": Upright, "right": Right, "mirrored": Mirrored}
"""


def write_set(folder, degrees=45):
    for split, count in {"train": 4, "val": 2, "test": 3}.items():
        for number in range(count):
            write_ships(folder / f"set/{split}/{number}.png", 64, 64, [make_ship(32, 32, 40, 8, degrees)])
    return folder / "set"


def write_study(folder, *entries, top=""):
    """An entry is a model's name, or the lines of its table."""
    if not (folder / "set").exists():
        write_set(folder)
    write(folder / "code.py", CODE)
    tables = [keys if "=" in keys else f"model = '{keys}'" for keys in entries]
    return write(
        folder / "s.toml",
        f"data = 'set'\nseeds = [1]\nmetric = 'map50'\nrepeats = false\nresamples = 20\n{top}\n"
        "[train]\ncode = 'code.py'\nepochs = 1\nsize = 64\nprecision = 'float32'\n"
        + "".join(f"[entries.e{number}]\n{keys}\n" for number, keys in enumerate(tables)),
    )


def list_scores(result):
    return [model.mean for model in result.comparison.models.values()]


def settle(study_file):
    study = prepare(read_study(study_file), StudyFolder(study_file.parent / "out")).study
    return [study.scoring.task, *(entry.setup.task for entry in study.trained.values())]


def test_oriented_labels_are_trained_scored_and_drawn_as_such_and_new_angles_make_new_runs(tmp_path):
    study = write_study(tmp_path, "right", "mirrored")
    result = seatrial.run(study, tmp_path / "out")
    assert result.comparison.overlap == "rotated"
    assert list_scores(result) == [1, 0]
    assert any("9 of the 9 boxes lie aslant" in note for note in result.notes)
    assert [entry.runs[0].training.history[0].validation["map50"] for entry in result.entries.values()] == [1, 0]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert 'transform="rotate(45.0 ' in page
    assert 'transform="rotate(-45.0 ' in page

    for labels in tmp_path.glob("set/*/*.txt"):
        write(labels, f"0 {' '.join(map(str, make_ship(32, 32, 40, 8, -45) / 64))}")
    assert list_scores(seatrial.run(study, tmp_path / "out")) == [0, 1]
    assert len(list_stamps(tmp_path / "out")) == 4


def test_the_fingerprint_tells_mirrored_boxes_with_the_same_bounds_apart(tmp_path):
    write_set(tmp_path)
    fingerprints = set()
    for corners in (".25 .125 .75 .625 .625 .75 .125 .25", ".625 .125 .75 .25 .25 .75 .125 .625"):
        write(tmp_path / "set/train/0.txt", f"0 {corners}")
        fingerprints.add(fingerprint(seatrial.load(tmp_path / "set")))
    assert len(fingerprints) == 2


def test_a_study_of_the_release_without_oriented_training_stays_upright_and_keeps_its_runs(tmp_path):
    seatrial.run(write_study(tmp_path, "upright", top="task = 'boxes'"), tmp_path / "out")
    [file] = tmp_path.glob("out/runs/*/run.json")
    record = json.loads(file.read_text())
    del record["task"], record["recipe"]["rotate"]
    write(file, record)
    stamps = list_stamps(tmp_path / "out")

    result = seatrial.run(write_study(tmp_path, "upright"), tmp_path / "out")
    assert list_scores(result) == [1]
    assert list_stamps(tmp_path / "out") == stamps
    assert any("was begun with upright boxes" in note for note in result.notes)
    assert settle(write_study(tmp_path, "yolo11n")) == ["boxes", "boxes"]
    assert settle(write_study(tmp_path, "yolo11n", top="task = 'oriented'")) == ["oriented", "oriented"]


@pytest.mark.parametrize(
    ("top", "keys", "tasks"),
    [
        ("", "", ["oriented", "oriented"]),
        ("task = 'boxes'", "", ["boxes", "boxes"]),
        ("", "task = 'boxes'", ["boxes", "boxes"]),
        ("task = 'boxes'", "task = 'oriented'", ["boxes", "oriented"]),
        ("overlap = 'probiou'", "", ["oriented", "oriented"]),
    ],
)
def test_the_tasks_of_scoring_and_of_training(tmp_path, top, keys, tasks):
    assert settle(write_study(tmp_path, f"model = 'yolo11n'\n{keys}", top=top)) == tasks


def test_labels_with_corners_but_no_angles_are_upright(tmp_path):
    write_set(tmp_path, degrees=0)
    assert settle(write_study(tmp_path, "yolo11n")) == ["boxes", "boxes"]


def test_outlines_of_which_some_have_four_vertices_are_upright(tmp_path):
    write(write_set(tmp_path) / "train/0.txt", "0 .2 .2 .6 .1 .8 .5 .6 .9 .2 .8")
    assert settle(write_study(tmp_path, "yolo11n")) == ["boxes", "boxes"]


@pytest.mark.parametrize(
    ("top", "entry", "problem"),
    [
        ("", "upright", 'which upright cannot predict.*task = "boxes"'),
        ("", "predictions = 'upright.csv'", "those of entry 'e1' are upright"),
        ("", "model = 'upright'\ntask = 'boxes'", "Say how all are to be scored"),
        ("task = 'boxes'", "right", "right is for oriented boxes"),
        ("task = 'boxes'", "model = 'upright'\nrotate = 10", "only quarter turns"),
        ("", "model = 'right'\naugment = 'sonar'\nrotate = 10", "not for side-scan frames"),
    ],
)
def test_what_does_not_fit_stops_the_study_before_it_trains(tmp_path, top, entry, problem):
    write(tmp_path / "upright.csv", "image,class,xmin,ymin,xmax,ymax,score\ntest/0.png,0,16,16,48,48,0.9\n")
    with pytest.raises(InputError, match=problem):
        seatrial.run(write_study(tmp_path, "yolo11n", entry, top=top), tmp_path / "out")
    assert not list_stamps(tmp_path / "out")


def test_a_yolo_is_trained_oriented_by_default_and_its_weights_say_so(tmp_path):
    data = write_set(tmp_path)
    for task, numbers in ((None, 8), ("boxes", 0)):
        out = tmp_path / f"run-{task}"
        seatrial.train(data, "yolo11n", out, task=task, augment="overhead", epochs=1, size=64, repeats=False)
        assert seatrial.load_model(out).detect(data / "test/0.png", confidence=0).corners.shape[1] == numbers
    with pytest.raises(InputError, match="other settings"):
        seatrial.train(data, "yolo11n", out, task="oriented", augment="overhead", epochs=1, size=64, repeats=False)


def test_an_exported_model_gives_the_same_oriented_boxes(tmp_path):
    pytest.importorskip("onnxscript")
    import torch

    from seatrial.inference.onnx_export import export_onnx, verify_export
    from seatrial.inference.profiling import build_untrained
    from seatrial.models.catalog import resolve_spec
    from seatrial.models.weights import save_weights

    torch.manual_seed(0)
    model, meta = build_untrained(resolve_spec("yolov8n+probiou"), classes=1, size=64, device="cpu")
    model.traced = True  # the quicker of the two exporters
    model.start_small()
    save_weights(tmp_path / "w.safetensors", model.state_dict(), meta)
    content = export_onnx(model.eval(), meta, (64, 64))
    assert verify_export(content, model, (64, 64), meta.model) < 1e-4
    (tmp_path / "w.onnx").write_bytes(content)
    picture = np.zeros((64, 64, 3), np.uint8)
    exported, original = (
        seatrial.load_model(tmp_path / name, precision="float32").detect(picture, confidence=0)
        for name in ("w.onnx", "w.safetensors")
    )
    assert len(exported)
    np.testing.assert_allclose(exported.corners, original.corners, atol=0.01)


def test_the_audit_measures_a_box_by_its_own_sides(tmp_path):
    crossing = [make_ship(50, 50, 80, 4, 45), make_ship(50, 50, 80, 4, -45)]
    at_the_edge = make_ship(50, 28, 80, 4, 45)
    mostly_outside = make_ship(50, 0, 80, 4, 45)
    write_ships(tmp_path / "a.png", 100, 100, [*crossing, at_the_edge, mostly_outside])
    audit = seatrial.audit(tmp_path)
    assert audit.oriented
    assert audit.short_side.most == pytest.approx(4)
    assert audit.relative_area.most == pytest.approx(0.032)
    assert audit.sizes["small"].boxes == 4
    assert [defect.line for defect in audit.defects] == [4]
