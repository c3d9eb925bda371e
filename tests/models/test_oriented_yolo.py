import pytest

torch = pytest.importorskip("torch")

import math

import numpy as np
from turned_boxes import draw_corners, measure_iou

from seatrial.geometry.oriented import corners_to_xyxya, to_corners, xyxya_to_corners
from seatrial.geometry.oriented_overlap import kf_iou, prob_iou
from seatrial.messages import InputError
from seatrial.models.catalog import resolve_spec
from seatrial.models.changes.kfiou import kfiou, kfiou_loss
from seatrial.models.changes.riou import rotated_iou, rotated_iou_loss
from seatrial.models.detector import Targets
from seatrial.models.transfer import load_matching_weights, read_starting_weights
from seatrial.models.yolo.loss import angle_loss, probiou_loss
from seatrial.models.yolo.oriented import Gaussian, find_nearest_representation, probiou, split_boxes

LOSSES = [probiou_loss, kfiou_loss, rotated_iou_loss]


def build(name, classes=3):
    return resolve_spec(name).build_for("oriented", classes, None)


def make_peer(name):
    tasks = pytest.importorskip("ultralytics.nn.tasks")
    from ultralytics.cfg import get_cfg

    torch.manual_seed(0)
    peer = tasks.OBBModel(f"{name}-obb.yaml", nc=3, verbose=False)
    peer.args = get_cfg()
    return peer


def draw_targets(counts):
    """The targets, and the corners of the real ones."""
    rng = np.random.default_rng(0)
    real = torch.arange(max(counts) + 2) < torch.tensor(counts)[:, None]
    boxes_cxcywh = np.column_stack([rng.uniform(30, 66, (sum(counts), 2)), rng.uniform(6, 50, (sum(counts), 2))])
    corners = to_corners(boxes_cxcywh, rng.uniform(-4, 4, sum(counts)))
    boxes = torch.zeros(*real.shape, 5)
    boxes[real] = torch.tensor(corners_to_xyxya(corners)).float()
    return Targets(boxes, torch.tensor(rng.integers(3, size=real.shape)) * real, real), corners


@pytest.mark.parametrize("name", ["yolo11n", "yolo26n"])
@torch.no_grad()
def test_outputs_match_the_peer_from_its_checkpoint(name, tmp_path):
    peer = make_peer(name).double()  # deep random networks magnify float32's rounding
    images = torch.rand(4, 3, 64, 96).double()
    for module in peer.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0  # with fresh running statistics the signal dies out
    peer(images)
    torch.save({"model": peer}, tmp_path / "obb.pt")
    ours = build(name).double()
    loaded = load_matching_weights(ours, read_starting_weights(tmp_path / "obb.pt", resolve_spec(name)), "obb.pt", name)
    assert loaded == peer.state_dict().keys() == ours.state_dict().keys()

    ours.predicting_pair = 0
    peer.model[-1].end2end = False
    boxes, scores = ours.eval().propose(images)
    expected_boxes, expected_scores, expected_angles = peer.eval()(images)[0].mT.float().split([4, 3, 1], -1)
    centres, sides, angles = split_boxes(boxes)
    assert angles.std() > 0.05
    torch.testing.assert_close(angles, expected_angles, atol=1e-4, rtol=0)
    torch.testing.assert_close(torch.cat([centres, sides], -1), expected_boxes, atol=0.01, rtol=0)
    torch.testing.assert_close(scores, expected_scores, atol=0, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "counts"), [("yolo11n", (3, 0, 7, 1)), ("yolo11n", (0, 0, 0, 0)), ("yolo26n", (3, 0, 7, 1))]
)
def test_loss_and_gradients_match_the_peer(name, counts):
    peer = make_peer(name)
    from ultralytics.utils.ops import xyxyxyxy2xywhr

    ours = build(name)
    ours.load_state_dict(peer.state_dict())
    if ours.head.bins > 1:
        ours.start_small()  # otherwise most overlaps are near 0, and picks are ties
    peer.load_state_dict(ours.state_dict())
    images = torch.rand(4, 3, 96, 96)
    targets, corners = draw_targets(counts)
    batch = {
        "img": images,
        "batch_idx": targets.real.nonzero()[:, 0].float(),
        "cls": targets.labels[targets.real][:, None].float(),
        "bboxes": xyxyxyxy2xywhr(torch.tensor(corners).float()) / torch.tensor([96, 96, 96, 96, 1]),
    }
    loss = ours.loss(images, targets)
    expected = peer.loss(batch)[0].sum()
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)
    loss.backward()
    expected.backward()
    for key in ("model.0.conv.weight", "model.23.cv2.0.2.weight", "model.23.cv4.0.2.weight"):
        expected_gradient = peer.get_parameter(key).grad
        assert (ours.get_parameter(key).grad - expected_gradient).norm() <= 1e-2 * expected_gradient.norm()


@pytest.mark.parametrize("name", ["yolov5n", "yolov8n", "yolov10n+kfiou", "yolov13n", "yolo26n+riou", "yolo11n+p2"])
def test_every_family_learns_and_proposes_angles(name):
    torch.manual_seed(0)
    model = build(name)
    model.start_small()
    images = torch.rand(2, 3, 96, 96)
    model.loss(images, draw_targets((3, 0))[0]).backward()
    for pair in model.head.pairs:
        assert sum(branch[-1].weight.grad.abs().sum() for branch in pair.angles) > 0
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.grad is not None)
    assert model.eval().propose(images).boxes_xyxy.shape[-1] == 5


def test_each_loss_reaches_the_total_and_probiou_is_the_default():
    images = torch.rand(2, 3, 96, 96)
    losses = []
    for change in ("", "+probiou", "+kfiou", "+riou"):
        torch.manual_seed(0)
        losses.append(build(f"yolo11n{change}").loss(images, draw_targets((3, 1))[0]).item())
    assert losses[0] == losses[1]
    assert len(set(losses)) == 3


@pytest.mark.parametrize("change", ["probiou", "kfiou", "riou"])
def test_the_loss_reads_nothing_back_and_so_can_be_captured(change):
    """A tensor on the meta device has a shape but no values."""
    model = build(f"yolo11n+{change}").to("meta")
    targets = Targets(*(field.to("meta") for field in draw_targets((3, 1))[0]))
    outputs = model.head([torch.zeros(2, 64 * scale, 8 // scale, 8 // scale, device="meta") for scale in (1, 2, 4)])
    model.criterion(outputs, targets, 64, 64).backward()
    assert model.head.cv4[0][-1].weight.grad.is_meta


@pytest.mark.parametrize(
    ("overlap", "oracle"), [(rotated_iou, measure_iou), (probiou, prob_iou), (kfiou, kf_iou)], ids=lambda f: f.__name__
)
def test_the_overlaps_are_those_of_shapely_and_of_the_scorer(overlap, oracle):
    a, b = draw_corners(np.random.default_rng(0), 600, reach=25).reshape(2, -1, 8)
    # Shared edges, one box inside another, and equal boxes.
    upright = xyxya_to_corners(np.array([[0, 0, 4, 2, 0], [2, 0, 6, 2, 0], [4, 0, 6, 2, 0], [1, 0.5, 2, 1, 0]]))
    a = np.vstack([a, upright[[0, 0, 0, 0]]])
    b = np.vstack([b, upright])
    actual = overlap(torch.tensor(corners_to_xyxya(a)), torch.tensor(corners_to_xyxya(b)))
    assert (actual > 0.1).sum() > 100
    np.testing.assert_allclose(actual, list(map(oracle, a, b)), atol=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_gradients_are_those_of_finite_differences(loss):
    boxes = torch.tensor(corners_to_xyxya(draw_corners(np.random.default_rng(1), 20, reach=15)))
    assert torch.autograd.gradcheck(loss, (boxes[:10].clone().requires_grad_(), boxes[10:]))


@pytest.mark.parametrize("loss", [*LOSSES, angle_loss])
def test_half_turns_and_squares_cost_nothing(loss):
    def compute_cost(predicted, truth):
        return loss(torch.tensor([predicted]).double(), torch.tensor([truth]).double()).item()

    ship = [0, 4, 10, 6, 0.3]
    assert compute_cost([0, 4, 10, 6, 0.3 + math.pi], ship) < 1e-3
    assert compute_cost([4, 0, 6, 10, 0.3 - math.pi / 2], ship) < 1e-3
    assert compute_cost([0, 0, 5, 5, 0.3 + math.pi / 2], [0, 0, 5, 5, 0.3]) < 1e-3
    assert compute_cost([0, 4, 10, 6, 0.8], ship) > 0.1


@pytest.mark.parametrize("loss", LOSSES)
def test_equal_empty_and_distant_boxes_have_finite_gradients(loss):
    predicted = torch.tensor(
        [[0, 0, 4, 2, 0], [1, 1, 1, 1, 0], [0, 0, 4, 2, 1], [90, 90, 88, 91, 2.0]]
    ).requires_grad_()
    truth = torch.tensor([[0, 0, 4, 2, 0], [0, 0, 0, 0, 0], [0, 0, 0, 0, 0], [0, 0, 4, 2, 0.0]])
    loss(predicted, truth).sum().backward()
    assert predicted.grad.isfinite().all()


@pytest.mark.parametrize(
    ("name", "tasks"),
    [("yolo11n+adafocal", ("boxes", "oriented")), ("yolo11n+nwd", ("boxes",)), ("yolo11n+riou", ("oriented",))],
)
def test_a_box_loss_is_for_one_form_of_box(name, tasks):
    assert resolve_spec(name).tasks == tasks


@pytest.mark.parametrize(("name", "problem"), [("+kfiou+riou", "cannot be combined"), ("+nwd+riou", "only one")])
def test_box_losses_that_clash_are_refused(name, problem):
    with pytest.raises(InputError, match=problem):
        resolve_spec(f"yolo11n{name}")


def test_the_nearest_representation_is_the_same_rectangle_within_an_eighth_of_a_turn():
    torch.manual_seed(0)
    sides = 1 + 30 * torch.rand(200, 2).double()
    angles = 8 * torch.rand(200, 1).double() - 4
    near = 8 * torch.rand(200, 1).double() - 4
    new_sides, new_angles = find_nearest_representation(sides, angles, near)
    assert (new_angles - near).abs().max() <= torch.pi / 4 + 1e-9
    before = Gaussian.from_boxes(torch.cat([-sides / 2, sides / 2, angles], -1))
    after = Gaussian.from_boxes(torch.cat([-new_sides / 2, new_sides / 2, new_angles], -1))
    torch.testing.assert_close(after, before)
