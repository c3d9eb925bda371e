import pytest

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")

import numpy as np

import seatrial
from seatrial.messages import InputError
from seatrial.models.catalog import resolve_spec
from seatrial.models.detector import Targets
from seatrial.models.names import DEFAULT_MODEL
from seatrial.models.transfer import freeze_layers, load_matching_weights
from seatrial.models.weights import load_weights
from seatrial.models.yolo import timm_backbone

SMALL = "mobilenetv3_small_050"


@pytest.fixture
def published(monkeypatch):
    """Stands in for the hub, with weights that can be told from any others."""
    torch.manual_seed(123)
    network = timm.create_model(SMALL, features_only=True)
    create = timm_backbone._create
    monkeypatch.setattr(
        timm_backbone,
        "_create",
        lambda name, options, pretrained=False: network if pretrained else create(name, options),
    )
    return network


@pytest.mark.parametrize(
    "name",
    [
        f"yolo11n@{SMALL}+p2",
        f"yolo26n@{SMALL}+lite:p2",
        "yolov8n@resnet10t",
        "yolov5n@convnext_atto+lite",
        "yolo11n@test_vit+lite",
        "yolo11n@swin_tiny_patch4_window7_224+lite",
        "yolov13n+lite",
    ],
)
def test_any_backbone_takes_a_picture_of_any_shape_and_learns_from_the_loss(name):
    torch.manual_seed(0)
    model = resolve_spec(name).build(3, None)
    images = torch.rand(2, 3, 96, 160)
    targets = Targets(torch.tensor([[[20.0, 20, 60, 70]]] * 2), torch.ones(2, 1).long(), torch.ones(2, 1).bool())
    model.loss(images, targets).backward()
    first_weights = max(model.backbone()[0].parameters(), key=lambda parameter: parameter.dim() == 4)
    assert first_weights.grad.abs().sum() > 0
    anchors = sum(96 * 160 // stride**2 for stride in model.head.strides)
    assert model.eval().propose(images).scores.shape == (2, anchors, 3)


def test_the_maps_are_timms_own_of_the_normalised_picture(published):
    spec = resolve_spec(f"yolo11n@{SMALL}")
    model = spec.build(1, None).eval()
    load_matching_weights(model, spec.published_weights["imagenet"](), "imagenet", spec.name)
    images = torch.rand(1, 3, 64, 96)
    mean, std = (torch.tensor(published.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = published.eval()((images - mean) / std)[1:]
    for ours, theirs in zip(model.model["0"](images), expected, strict=True):
        assert theirs.abs().max() > 0
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=0.0001 * theirs.abs().max().item())


@pytest.mark.parametrize("backbone", [SMALL, "resnet10t", "convnext_atto"])
@pytest.mark.parametrize(("count", "tap"), [(3, 0), (5, 1), (7, 2)])
def test_freezing_holds_all_up_to_a_tap_and_nothing_past_it(backbone, count, tap):
    model = resolve_spec(f"yolo11n@{backbone}").build(1, None)
    freeze_layers(model, count, {key for key in model.state_dict() if key.startswith("model.0.")}, True)
    maps = model.model["0"](torch.rand(2, 3, 64, 64))
    assert [each.requires_grad for each in maps] == [place > tap for place in range(4)]


@pytest.mark.parametrize("backbone", [SMALL, "resnet10t"])
def test_folding_takes_the_norms_out_and_leaves_the_maps(backbone):
    torch.manual_seed(0)
    model = resolve_spec(f"yolo11n@{backbone}").build(1, None)
    images = torch.rand(4, 3, 64, 96)
    with torch.no_grad():
        for _ in range(30):
            model.model["0"](images)  # so that the statistics are not the identity
        before = model.eval().model["0"](images)
        model.fold()
        after = model.model["0"](images)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in model.modules())
    assert all(0 <= (new - old).norm() < 0.001 * old.norm() for new, old in zip(after, before, strict=True))


def test_convolutions_that_pad_for_themselves_are_not_folded():
    model = resolve_spec("yolo11n@tf_mobilenetv3_small_075").build(1, None).eval()
    model.fold()
    assert isinstance(model.model["0"].net.bn1, torch.nn.BatchNorm2d)
    with torch.no_grad():
        assert model.propose(torch.rand(1, 3, 64, 64)).scores.shape == (1, 84, 1)


def test_a_network_that_reads_a_convolution_twice_is_left_unfolded():
    from seatrial.models.yolo.fusion import fuse_foreign_batch_norms

    class Skipping(torch.nn.Sequential):
        def forward(self, x):
            x = self[0](x)
            return [self[1](x) + x]

    network = Skipping(torch.nn.Conv2d(3, 4, 1), torch.nn.BatchNorm2d(4)).eval()
    network[1].running_mean.fill_(3)
    assert fuse_foreign_batch_norms(network, torch.rand(1, 3, 8, 8)) is network


def test_it_trains_from_the_published_weights_and_exports(survey, tmp_path, published, capsys):
    pytest.importorskip("onnxscript")
    settings = {"backbone": SMALL, "epochs": 1, "size": 64, "freeze": 3, "precision": "float32"}
    result = seatrial.train(survey, out=tmp_path / "run", **settings)
    assert "from the Hugging Face hub" in capsys.readouterr().err
    assert any("All after the backbone starts afresh" in text for text in result.notes)
    model, meta = load_weights(tmp_path / "run/weights.safetensors", torch.device("cpu"))
    assert meta.model == f"yolo11n@{SMALL}+lite"
    assert torch.equal(model.model["0"].net.conv_stem.weight, published.conv_stem.weight)
    assert not torch.equal(model.model["0"].net.blocks[4][0].conv_pw.weight, published.blocks[4][0].conv_pw.weight)

    seatrial.export(result.weights, tmp_path / "model.onnx")
    picture = next(survey.glob("*.jpg"))
    scores = [seatrial.load_model(file).detect(picture, 0).score for file in (result.weights, tmp_path / "model.onnx")]
    np.testing.assert_allclose(scores[0].max(), scores[1].max(), rtol=1e-2)


def test_offline_the_error_names_the_way_on(survey, tmp_path, monkeypatch):
    def refuse(*arguments, **keywords):
        raise OSError("no route")

    monkeypatch.setattr("timm.models._builder.load_pretrained", refuse)
    with pytest.raises(InputError, match=r"no route.*weights='none'"):
        seatrial.train(survey, out=tmp_path / "run", epochs=1)


def test_names():
    assert resolve_spec("default").name == DEFAULT_MODEL
    assert resolve_spec("Default + lite:p2").name == f"{DEFAULT_MODEL}:p2"
    assert resolve_spec("default+nwd").name == f"{DEFAULT_MODEL}+nwd"
    for name, problem in {
        "yolo11n@resnet1x8": "resnet18",
        "yolo11n@resnet18.a9": "no weights 'a9'",
        "yolo11n@hf_hub:someone/thing": "timm has no",
        "retinanet@resnet18": "Backbones are for YOLO",
        "yolo11n@resnet18+spd-conv": "cannot be combined with @resnet18",
    }.items():
        with pytest.raises(InputError, match=problem):
            resolve_spec(name)
