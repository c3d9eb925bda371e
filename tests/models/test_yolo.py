import pytest

torch = pytest.importorskip("torch")

import copy

from seatrial.models.catalog import resolve_spec
from seatrial.models.complexity import count_gflops
from seatrial.models.detector import Targets
from seatrial.models.yolo import assigner, sparse_head
from seatrial.models.yolo.attention import AreaAttention
from seatrial.models.yolo.blocks import Conv
from seatrial.models.yolo.ciou import ciou
from seatrial.models.yolo.fused_norm import norm_silu
from seatrial.models.yolo.fusion import fuse_batch_norms
from seatrial.models.yolo.hypergraph import HypergraphConv
from seatrial.models.yolo.tables import NAMES

PARAMETERS = {
    "yolov5": [2_654_816, 9_153_152, 25_111_456, 53_225_024, 97_276_448],
    "yolov10": [2_775_520, 8_128_272, 16_576_768, 25_888_688, 31_808_960],
    "yolov13": [2_494_151, 9_055_527, None, 27_627_783, 64_057_511],
    "yolo26": [2_572_280, 10_009_784, 21_896_248, 26_299_704, 58_993_368],
    "yolov8": [3_157_200, 11_166_560, 25_902_640, 43_691_520, 68_229_648],
    "yolo11": [2_624_080, 9_458_752, 20_114_688, 25_372_160, 56_966_176],
}


def build(name, classes):
    return resolve_spec(name).build(classes, None)


def count_parameters(name, classes):
    with torch.device("meta"):
        return sum(p.numel() for p in build(name, classes).parameters())


@pytest.mark.parametrize("name", NAMES)
def test_published_parameter_counts(name):
    assert count_parameters(name, 80) == PARAMETERS[name[:-1]]["nsmlx".index(name[-1])]


@pytest.mark.parametrize(
    ("name", "count", "gflops"),
    [
        ("yolov5n", 2_508_854, 7.06),
        ("yolov8n", 3_011_238, 8.08),
        ("yolov10n", 2_707_820, 8.23),
        ("yolo11n", 2_590_230, 6.31),
        ("yolov13n", 2_460_301, 6.09),
        ("yolo26n", 2_504_580, 5.62),
    ],
)
def test_sizes_with_two_classes(name, count, gflops):
    assert count_parameters(name, 2) == count
    assert count_gflops(build(name, 2), 640) == pytest.approx(gflops, abs=0.006)


def test_ciou_of_a_worked_example():
    assert ciou(torch.tensor([0.0, 0, 10, 10]), torch.tensor([2.0, 3, 14, 9])) == pytest.approx(0.3506, abs=1e-4)


def make_twins(name):
    """Our model and the peer's, with the same random weights."""
    tasks = pytest.importorskip("ultralytics.nn.tasks")
    from ultralytics.cfg import get_cfg

    torch.manual_seed(0)
    peer = tasks.DetectionModel(f"{name}.yaml", nc=3, verbose=False)
    peer.args = get_cfg()
    ours = build(name, 3)
    ours.load_state_dict(peer.state_dict())
    return ours, peer


@pytest.mark.parametrize(
    "name", ["yolov5n", "yolov8n", "yolov8m", "yolov10n", "yolov10m", "yolo11n", "yolo11l", "yolo26n", "yolo26m"]
)
def test_outputs_match_the_peer(name):
    ours, peer = (model.double() for model in make_twins(name))  # deep random networks magnify float32's rounding
    images = torch.rand(4, 3, 96, 128).double()
    with torch.no_grad():
        # With fresh running statistics the signal dies out, and any two networks would agree.
        for module in peer.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        peer(images)
        ours.load_state_dict(peer.state_dict())
        ours.eval().fold()
        raw = ours(images)
        theirs = peer.eval()(images)[1]
        their_pairs = [theirs["one2many"], theirs["one2one"]] if len(raw) > 1 else [theirs]
        for mine, their_pair in zip(raw, their_pairs, strict=True):
            torch.testing.assert_close(mine.sides, their_pair["boxes"].mT, atol=1e-4, rtol=0)
            torch.testing.assert_close(mine.logits, their_pair["scores"].mT, atol=1e-4, rtol=0)
        ours.predicting_pair = 0
        peer.model[-1].end2end = False
        boxes, scores = ours.propose(images)
        expected = peer(images)[0].mT
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    sides = boxes[..., 2:] - boxes[..., :2]
    assert scores[:, 0].std(0).min() > 1e-6
    torch.testing.assert_close(torch.cat([centres, sides], -1).float(), expected[..., :4].float(), atol=0.3, rtol=1e-3)
    torch.testing.assert_close(scores, expected[..., 4:].float(), atol=0, rtol=3e-2)


@pytest.mark.parametrize("name", ["yolov5n", "yolov8n", "yolov10n", "yolo11n", "yolo26n"])
@pytest.mark.parametrize("counts", [(3, 0, 7, 1), (0, 0, 0, 0), (30, 2, 2, 2)])
def test_loss_and_gradients_match_the_peer(name, counts):
    ours, peer = make_twins(name)
    with torch.no_grad():
        # Predict boxes about as large as the true ones. Otherwise most overlaps are 0, and picks are ties.
        if ours.head.bins > 1:
            for branch in [*peer.model[-1].cv2, *getattr(peer.model[-1], "one2one_cv2", ())]:
                branch[-1].bias.copy_(-0.4 * torch.arange(16.0).repeat(4))
    ours.load_state_dict(peer.state_dict())
    images = torch.rand(4, 3, 128, 128)
    real = torch.arange(max(counts) + 2) < torch.tensor(counts)[:, None]
    centres = 34 + 60 * torch.rand(*real.shape, 2)
    sides = 6 + 60 * torch.rand(*real.shape, 2)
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
    for key in (key for key, _ in peer.named_parameters() if key.endswith(("model.0.conv.weight", "cv3.0.2.weight"))):
        mine = ours.get_parameter(key).grad
        theirs = peer.get_parameter(key).grad
        assert (mine - theirs).norm() < 1e-2 * theirs.norm()


def test_starting_biases_match_the_peer():
    _, peer = make_twins("yolo11n")
    for name, value in build("yolo11n", 3).state_dict().items():
        if name.endswith((".2.bias", "dfl.conv.weight")):
            torch.testing.assert_close(value, peer.state_dict()[name])


@pytest.mark.parametrize(("small_start", "sides"), [(False, [120, 240, 480]), (True, [25, 94, 480])])
def test_the_first_boxes(small_start, sides):
    model = build("yolo11n", 1)
    if small_start:
        model.start_small()
    boxes = model.eval().propose(torch.zeros(1, 3, 64, 64)).boxes_xyxy[0, [0, 64, 80]]
    assert (boxes[:, 2] - boxes[:, 0]).tolist() == pytest.approx(sides, rel=0.03)


def test_the_loss_moves_to_the_second_pair_over_the_epochs():
    model = build("yolo26n", 1)
    for epoch, first in ((0, 0.8), (5, 0.45), (10, 0.1)):
        model.begin_epoch(epoch, 11)
        assert model.criterion.pair_weights.tolist() == pytest.approx([first, 1 - first])


def test_a_dual_head_needs_no_nms_unless_asked():
    assert build("yolo26n", 1).nms_iou is None
    assert build("yolo26n+nms", 1).nms_iou == 0.7


@pytest.mark.parametrize("shape", [(4, 16, 8, 8), (3, 24, 5, 7), (2, 384, 1, 1)])
@pytest.mark.parametrize(("kind", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 1e-2)])
def test_the_fused_norm_equals_torchs(shape, kind, tolerance):
    torch.manual_seed(0)
    norm = torch.nn.BatchNorm2d(shape[1], 0.1)
    x = (torch.randn(shape) + 30).to(kind)
    grad_output = torch.randn(shape).to(kind)
    norm.weight.data.normal_(0, 3)
    norm.bias.data.normal_()
    twin = copy.deepcopy(norm).double()
    exact = x.double().requires_grad_()
    actual = norm_silu(x.requires_grad_(), norm)
    expected = torch.nn.functional.silu(twin(exact))
    actual.backward(grad_output)
    expected.backward(grad_output.double())
    pairs = [
        (actual, expected),
        (x.grad, exact.grad),
        (norm.weight.grad, twin.weight.grad),
        (norm.bias.grad, twin.bias.grad),
    ]
    for mine, theirs in [*pairs, (norm.running_mean, twin.running_mean), (norm.running_var, twin.running_var)]:
        assert (mine - theirs).norm() < tolerance * theirs.norm()


def test_the_hypergraph_layer_follows_its_equations():
    torch.manual_seed(0)
    layer = HypergraphConv(32, 4).eval()
    x = torch.randn(1, 32, 3, 5)
    pixels = x[0].flatten(1).T
    generator = layer.edge_generator
    prototypes = generator.prototype_base + generator.context_net(torch.cat([pixels.mean(0), pixels.amax(0)])).view(
        4, 32
    )
    heads = torch.einsum("nhd,ehd->neh", generator.pre_head_proj(pixels).view(-1, 2, 16), prototypes.view(4, 2, 16)) / 4
    shares = heads.mean(-1).softmax(0)
    expected = pixels + layer.node_proj(shares @ layer.edge_proj(shares.T @ pixels))
    torch.testing.assert_close(layer(x)[0].flatten(1).T, expected)


def test_area_attention_stays_within_its_area():
    layer = AreaAttention(64, 4).eval()
    x = torch.randn(1, 64, 32, 4)
    changed = x.clone()
    changed[..., 0, 0] += 5
    assert (layer(x) != layer(changed)).any(1).any(-1)[0].tolist() == [True] * 8 + [False] * 24


def test_assigning_a_few_images_at_a_time_changes_nothing(monkeypatch):
    torch.manual_seed(0)
    model = build("yolo26n", 2)
    images = torch.rand(3, 3, 64, 64)
    corners = 30 * torch.rand(3, 5, 2)
    targets = Targets(torch.cat([corners, corners + 25], -1), torch.randint(2, (3, 5)), torch.rand(3, 5) > 0.3)
    together = model.loss(images, targets)
    monkeypatch.setattr(assigner, "_PAIRS_AT_ONCE_ON_CPU", 900)
    assert model.loss(images, targets) == together


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@torch.no_grad()
def test_folded_blocks_give_the_same_maps_in_float32(layout):
    torch.manual_seed(0)
    reflecting = Conv(8, 8, 3)
    reflecting.conv.padding_mode = "reflect"
    model = torch.nn.Sequential(Conv(3, 8, 3, stride=2), Conv(8, 8, 7, groups=8, linear=True), Conv(8, 8), reflecting)
    images = torch.randn(2, 6, 15, 20).to(memory_format=layout)[:, 3:]  # a part of the channels, as in a C2f
    for _ in range(50):  # so that the norms have statistics to fold
        model(images)
    expected = model.eval()(images)
    fuse_batch_norms(model)
    torch.testing.assert_close(model(images), expected, atol=1e-4, rtol=0)
    assert expected.std() > 0.01


@pytest.mark.parametrize(
    ("name", "task"),
    [("yolo11n", "boxes"), ("yolo26n", "oriented"), ("yolo11n+p2", "boxes"), ("yolo11n+dyhead", "boxes")],
)
@torch.no_grad()
def test_boxes_worked_out_only_where_scores_pass_are_those_of_the_whole_maps(name, task, monkeypatch):
    torch.manual_seed(0)
    model = resolve_spec(name).build_for(task, 3, None).double()
    images = torch.rand(2, 3, 64, 96).double()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    model(images)
    model.eval().fold()
    dense = model.propose(images)
    for share, min_score in ((0.1, dense.scores.amax(-1).quantile(0.9)), (1, 0), (0, 0), (1, 1)):
        monkeypatch.setattr(sparse_head, "_MAX_SHARE", share)
        sparse = model.propose_above(images, min_score)
        passing = dense.scores.amax(-1) > min_score
        assert passing.any() == (min_score < 1)
        assert torch.equal(sparse.scores, dense.scores)
        torch.testing.assert_close(sparse.boxes_xyxy, dense.boxes_xyxy * passing[..., None])
