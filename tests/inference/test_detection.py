import pytest

torch = pytest.importorskip("torch")

import numpy as np
from making import picture, write

import seatrial
from seatrial import InputError
from seatrial.geometry.boxes import xywh_to_xyxy
from seatrial.inference.detection import batches_for, detect
from seatrial.inference.suppression import suppress
from seatrial.models.catalog import build
from seatrial.models.detector import Candidates, Detector
from seatrial.models.weights import save_weights
from seatrial.store.runs import Card

CARD = Card("yolo11n", ["boat"], [9000000001], 128, None, 300)


class BrightSpot(Detector):
    """Proposes the bounds of the white pixels, twice."""

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(1))

    def loss(self, images, targets):
        return self.unused.sum()

    def propose(self, images):
        points = [(image[0] > 0.5).nonzero().flip(1) for image in images]
        boxes = torch.stack([torch.cat([own.amin(0), own.amax(0) + 1]) for own in points]).float()
        return Candidates(boxes[:, None].repeat(1, 2, 1), torch.full((len(images), 2, 1), 0.5))


def test_boxes_come_back_in_original_pixels_for_any_shape(tmp_path):
    files, expected = [], []
    for number, (width, height) in enumerate([(400, 100), (60, 90), (400, 100), (128, 128), (70, 500)]):
        pixels, box = np.zeros((height, width, 3), np.uint8), [width // 5, height // 2, width // 2, height // 5]
        pixels[box[1] : box[1] + box[3], box[0] : box[0] + box[2]] = 255
        files.append(picture(tmp_path / f"{number}.png", pixels))
        expected.append((box, max(width, height) / 128))
    model, seen = BrightSpot(), []
    for pixels, frames in batches_for(model, CARD, files):
        found = detect(model, CARD, torch.from_numpy(pixels), frames)
        for row, box in zip(found.image, found.xywh, strict=True):
            np.testing.assert_allclose(box, expected[row][0], atol=1.1 * expected[row][1])
            seen.append(row)
    assert sorted(seen) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("seed", range(5))
def test_suppression_equals_torchvision(seed):
    operations = pytest.importorskip("torchvision.ops")
    rng = np.random.default_rng(seed)
    boxes, labels = rng.uniform([0, 0, 20, 20], [30, 30, 40, 40], (400, 4)), rng.integers(3, size=400)
    corners, scores = torch.from_numpy(xywh_to_xyxy(boxes)), torch.linspace(1, 0, 400).double()
    expected = operations.batched_nms(corners, scores, torch.from_numpy(labels), 0.6)
    assert suppress(boxes, labels, 0.6, 50).tolist() == expected[:50].tolist()


def test_predictions_keep_the_data_sets_category_ids(tmp_path):
    save_weights(tmp_path / "w.safetensors", build("yolo11n", 1).state_dict(), CARD)
    seatrial.predict(tmp_path / "w.safetensors", picture(tmp_path / "a.png"), tmp_path / "p.json")
    predictions = seatrial.load_predictions(tmp_path / "p.json")
    assert (predictions.categories, predictions.images) == ([(9000000001, "boat")], [("a.png", None)])


def test_refusals(tmp_path):
    image, pickled = picture(tmp_path / "a.png"), tmp_path / "w.pt"
    torch.save({"a": torch.zeros(1)}, pickled)
    with pytest.raises(InputError, match="not a file that seatrial saved"):
        seatrial.predict(pickled, image, tmp_path / "p.json")
    with pytest.raises(InputError, match="other than predictions"):
        seatrial.predict(pickled, image, write(tmp_path / "truth.json", {"images": []}))
