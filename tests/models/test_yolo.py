import pytest

torch = pytest.importorskip("torch")

from seatrial.models.catalog import NAMES, build
from seatrial.models.detector import Targets
from seatrial.models.yolo.ciou import ciou

PARAMETERS = {
    "yolov8": [3_157_200, 11_166_560, 25_902_640, 43_691_520, 68_229_648],
    "yolo11": [2_624_080, 9_458_752, 20_114_688, 25_372_160, 56_966_176],
}


def parameters(name, classes):
    with torch.device("meta"):
        return sum(p.numel() for p in build(name, classes).parameters())


@pytest.mark.parametrize("name", NAMES)
def test_published_parameter_counts(name):
    assert parameters(name, 80) == PARAMETERS[name[:-1]]["nsmlx".index(name[-1])]


def test_parameter_counts_with_two_classes():
    assert (parameters("yolov8n", 2), parameters("yolo11n", 2)) == (3_011_238, 2_590_230)


def test_ciou_of_a_worked_example():
    assert ciou(torch.tensor([0.0, 0, 10, 10]), torch.tensor([2.0, 3, 14, 9])) == pytest.approx(0.3506, abs=1e-4)


def twins(name):
    """Our model and the peer's, with the same random weights."""
    tasks = pytest.importorskip("ultralytics.nn.tasks")
    from ultralytics.cfg import get_cfg

    torch.manual_seed(0)
    peer = tasks.DetectionModel(f"{name}.yaml", nc=3, verbose=False)
    peer.args = get_cfg()
    ours = build(name, 3)
    ours.load_state_dict(peer.state_dict())
    assert list(ours.state_dict()) == list(peer.state_dict())
    return ours, peer


@pytest.mark.parametrize("name", ["yolov8n", "yolov8m", "yolo11n", "yolo11s", "yolo11l"])
def test_outputs_match_the_peer(name):
    ours, peer = twins(name)
    images = torch.rand(4, 3, 96, 128)
    with torch.no_grad():
        # With fresh running statistics the signal dies out, and any two networks would agree.
        for module in peer.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        peer(images)
        ours.load_state_dict(peer.state_dict())
        boxes, scores = ours.eval().propose(images)
        expected = peer.eval()(images)[0].mT
    centres, sides = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    assert scores[:, 0].std(0).min() > 1e-6
    torch.testing.assert_close(torch.cat([centres, sides], -1), expected[..., :4], atol=0.02, rtol=1e-3)
    torch.testing.assert_close(scores, expected[..., 4:], atol=0, rtol=5e-3)


@pytest.mark.parametrize("name", ["yolov8n", "yolo11n"])
@pytest.mark.parametrize("counts", [(3, 0, 7, 1), (0, 0, 0, 0), (30, 2, 2, 2)])
def test_loss_and_gradients_match_the_peer(name, counts):
    ours, peer = twins(name)
    with torch.no_grad():
        # Predict boxes about as large as the true ones. Otherwise most overlaps are 0, and picks are ties.
        for branch in peer.model[-1].cv2:
            branch[-1].bias.copy_(-0.4 * torch.arange(16.0).repeat(4))
    ours.load_state_dict(peer.state_dict())
    images = torch.rand(4, 3, 128, 128)
    real = torch.arange(max(counts) + 2) < torch.tensor(counts)[:, None]
    centres, sides = 34 + 60 * torch.rand(*real.shape, 2), 6 + 60 * torch.rand(*real.shape, 2)
    labels = torch.randint(3, real.shape) * real
    boxes = torch.cat([centres - sides / 2, centres + sides / 2], -1) * real[..., None]
    loss = ours.loss(images, Targets(boxes, labels, real))
    expected = peer.loss(
        {
            "img": images,
            "batch_idx": real.nonzero()[:, 0].float(),
            "cls": labels[real][:, None].float(),
            "bboxes": torch.cat([centres, sides], -1)[real] / 128,
        }
    )[0].sum()
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)
    loss.backward()
    expected.backward()
    first, peers_first = next(ours.parameters()).grad, next(peer.parameters()).grad
    assert (first - peers_first).norm() < 1e-2 * peers_first.norm()


def test_starting_biases_match_the_peer():
    _, peer = twins("yolo11n")
    for name, value in build("yolo11n", 3).state_dict().items():
        if name.endswith((".2.bias", "dfl.conv.weight")):
            torch.testing.assert_close(value, peer.state_dict()[name])


@pytest.mark.parametrize(("small_start", "sides"), [(False, [120, 240, 480]), (True, [25, 94, 480])])
def test_the_first_boxes(small_start, sides):
    boxes = build("yolo11n", 1, small_start).eval().propose(torch.zeros(1, 3, 64, 64)).boxes_xyxy[0, [0, 64, 80]]
    assert (boxes[:, 2] - boxes[:, 0]).tolist() == pytest.approx(sides, rel=0.03)
