import pytest

torch = pytest.importorskip("torch")

import json

import cv2
import msgspec
import numpy as np
from bright_spots import META, BrightSpots, paint
from making import digest, picture, write, yolo

import seatrial
from seatrial import InputError
from seatrial.imaging.video import read_video, video_writer
from seatrial.inference.predicting import Model
from seatrial.models.catalog import resolve_spec
from seatrial.models.weights import save_weights
from seatrial.models.yolo.network import Yolo


def test_what_predict_writes(tmp_path):
    model = Model(BrightSpots(), msgspec.structs.replace(META, classes=["=cmd()"], threshold=0.7))
    picture(tmp_path / "in/@a.png", paint(128, 128, [(10, 20, 30, 40), (80, 80, 9, 9)]))
    picture(tmp_path / "in/deep/b.png", paint(128, 128, []))
    before = digest(tmp_path / "in")
    outputs = {key: tmp_path / f"{key}.csv" for key in ("contacts", "counts")}
    result = seatrial.predict(model, tmp_path / "in", tmp_path / "found.json", draw=tmp_path / "drawn", **outputs)
    assert result.images == 2
    assert result.contacts == {"=cmd()": 2}
    assert digest(tmp_path / "in") == before
    assert outputs["contacts"].read_text().splitlines()[1] == "in/@a.png,,'=cmd(),10.0,20.0,40.0,60.0,0.8000,1,,,,"
    assert outputs["counts"].read_text().splitlines() == ["image,seconds,'=cmd()", "in/@a.png,,2", "in/deep/b.png,,0"]
    assert len(seatrial.load_predictions(outputs["contacts"]).detections) == 2
    assert np.ptp(cv2.imread(str(tmp_path / "drawn/in/@a.png.jpg"))[40, 10]) > 50
    assert seatrial.predict(model, tmp_path / "in", confidence=0.9, **outputs).contacts == {"=cmd()": 0}
    with pytest.raises(InputError, match="would be lost"):
        seatrial.predict(model, tmp_path / "in", contacts=write(tmp_path / "labels.csv", "image,class"))


def test_a_video_is_predicted_and_tracked(tmp_path):
    pytest.importorskip("av")
    with video_writer(tmp_path / "clip.mp4") as add:
        for number in range(12):
            add(paint(128, 96, [(10 + 3 * number, 20, 16, 16), (100, 70, 12, 12)]), number**1.5 / 50)
    model = Model(BrightSpots(), META)
    seatrial.predict(model, tmp_path / "clip.mp4", counts=tmp_path / "counts.csv", draw=tmp_path / "drawn.mp4")
    assert (tmp_path / "counts.csv").read_text().splitlines()[5] == "clip/000005,0.16,2"
    assert len(list(read_video(tmp_path / "drawn.mp4"))) == 12
    result = seatrial.track(model, tmp_path / "clip.mp4", tmp_path / "tracks.txt", draw=tmp_path / "tracks.mkv")
    assert result.frames == 12
    assert result.tracks == 2
    assert result.boxes == 24


def test_predictions_keep_the_data_sets_category_ids(tmp_path):
    save_weights(tmp_path / "w.safetensors", resolve_spec("yolo11n").build(1, None).state_dict(), META)
    seatrial.predict(tmp_path / "w.safetensors", picture(tmp_path / "a.png"), tmp_path / "p.json")
    predictions = seatrial.load_predictions(tmp_path / "p.json")
    assert predictions.categories == [(9000000001, "boat")]
    assert predictions.images == [("a.png", None)]


def test_what_is_not_our_weights_is_refused(tmp_path):
    image = picture(tmp_path / "a.png")
    pickled = tmp_path / "w.pt"
    torch.save({"a": torch.zeros(1)}, pickled)
    with pytest.raises(InputError, match="not a file that seatrial saved"):
        seatrial.predict(pickled, image, tmp_path / "p.json")


@pytest.fixture
def model():
    return Model(BrightSpots(), META)


@pytest.fixture
def photos(tmp_path):
    for name in "abc":
        picture(tmp_path / f"photos/{name}.png", paint(128, 128, [(10, 20, 30, 40)]))
        write(tmp_path / f"photos/{name}.txt", "0 0.2 0.3 0.2 0.3")
    return tmp_path / "photos"


def test_labels_in_a_json_list_are_replaced_only_when_the_user_says_so(model, photos, tmp_path):
    labels = write(tmp_path / "labels.json", [{"id": 1, "annotations": []}])
    before = digest(tmp_path)
    with pytest.raises(InputError, match="would be lost"):
        seatrial.predict(model, photos, labels, contacts=tmp_path / "contacts.csv", draw=tmp_path / "drawn")
    assert digest(tmp_path) == before
    seatrial.predict(model, photos, labels, overwrite=True)
    assert len(json.loads(labels.read_text())) == 3


def test_contacts_are_replaced_neither_by_counts_nor_after_an_edit(model, photos, tmp_path):
    table = tmp_path / "contacts.csv"
    seatrial.predict(model, photos, contacts=table)
    with pytest.raises(InputError, match="would be lost"):
        seatrial.predict(model, photos, counts=table)
    table.write_text(table.read_text().replace("score", "score,checked"))
    with pytest.raises(InputError, match="would be lost"):
        seatrial.predict(model, photos, contacts=table)


def test_the_other_outputs_may_lie_among_the_drawings(model, photos, tmp_path):
    seatrial.predict(model, photos, contacts=tmp_path / "out/contacts.csv", draw=tmp_path / "out")
    assert (tmp_path / "out/contacts.csv").is_file()
    assert (tmp_path / "out/photos/a.png.jpg").is_file()


@pytest.mark.parametrize("source", ["data.yaml", "loaded", "images/test", "images/test/a.png"])
@pytest.mark.parametrize(
    ("output", "name"), [("draw", "images/train/drawn"), ("contacts", "labels/c.csv"), ("counts", "images/test/c.csv")]
)
def test_drawings_and_tables_stay_out_of_the_data_set(model, tmp_path, source, output, name):
    yolo(tmp_path, {"images/train/b.png": "0 0.5 0.5 0.1 0.1", "images/test/a.png": ""})
    description = write(tmp_path / "data.yaml", "train: images/train\ntest: images/test\nnames: [boat]")
    images = seatrial.load(description) if source == "loaded" else tmp_path / source
    before = digest(tmp_path)
    with pytest.raises(InputError, match="read as data"):
        seatrial.predict(model, images, overwrite=True, **{output: tmp_path / name})
    assert digest(tmp_path) == before


def test_contacts_may_lie_beside_a_single_picture_but_not_in_a_folder_of_them(model, photos):
    with pytest.raises(InputError, match="read as data"):
        seatrial.predict(model, photos, contacts=photos / "contacts.csv")
    assert seatrial.predict(model, photos / "a.png", contacts=photos / "contacts.csv").contacts == {"boat": 1}


@pytest.mark.parametrize("kept_bytes", [5, 100], ids=["in its header", "in its pixels"])
@pytest.mark.parametrize("tile", [0, 64])
@pytest.mark.parametrize("as_data_set", [False, True])
def test_a_damaged_picture_costs_only_itself(model, photos, tmp_path, kept_bytes, tile, as_data_set):
    damaged = photos / "a.png"
    damaged.write_bytes(damaged.read_bytes()[:kept_bytes])
    source = write(tmp_path / "data.yaml", "train: photos\nnames: [boat]") if as_data_set else photos
    result = seatrial.predict(model, source, tmp_path / "found.json", counts=tmp_path / "counts.csv", tile=tile)
    assert result.images == 2
    assert result.unreadable == [str(damaged)]
    assert any("1 unreadable image" in text for text in result.notes)
    assert (tmp_path / "counts.csv").read_text().splitlines()[1:] == ["photos/b.png,,1", "photos/c.png,,1"]
    with pytest.raises(InputError, match="unreadable image"):
        seatrial.predict(model, damaged, tmp_path / "found.json", tile=tile)
    assert len(json.loads((tmp_path / "found.json").read_text())) == 2


def test_threads_hold_while_it_predicts_and_no_longer(photos, tmp_path, cli, monkeypatch):
    save_weights(tmp_path / "w.safetensors", resolve_spec("yolo11n").build(1, None).state_dict(), META)
    before = torch.get_num_threads()
    threads_used = set()
    propose = Yolo.propose_above

    def note_threads(self, *arguments):
        threads_used.add(torch.get_num_threads())
        return propose(self, *arguments)

    monkeypatch.setattr(Yolo, "propose_above", note_threads)
    code, _, _ = cli("predict", tmp_path / "w.safetensors", photos, "--threads", before + 1)
    assert code == 0
    assert threads_used == {before + 1}
    assert torch.get_num_threads() == before


def test_yolo_labels_pair_with_their_pictures_and_have_no_scores(model, tmp_path):
    picture(tmp_path / "set/images/deep/a.png", paint(128, 64, [(16, 8, 32, 16)]))
    picture(tmp_path / "set/images/b.png", paint(128, 64, []))
    seatrial.predict(model, tmp_path / "set/images", labels=tmp_path / "set/labels")
    assert (tmp_path / "set/labels/deep/a.txt").read_text() == "0 0.25 0.25 0.25 0.25\n"
    assert (tmp_path / "set/labels/b.txt").read_text() == ""
    dataset = seatrial.load(tmp_path / "set")
    assert dataset.classes.names == ("boat",)
    assert dataset.boxes.xywh.tolist() == [[16, 8, 32, 16]]
    with pytest.raises(InputError):
        seatrial.predict(model, tmp_path / "set/images", labels=tmp_path / "set/labels", overwrite=True)
