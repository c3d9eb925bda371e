import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

import re
import socket
from pathlib import Path

from making import write

import seatrial
from seatrial import InputError
from seatrial.models.catalog import build, config_for
from seatrial.models.detector import Targets


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*arguments):
        raise OSError("this test has no network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@pytest.mark.parametrize(("name", "size"), [("ssd300", 300), ("retinanet", 64), ("faster-rcnn", 64), ("rt-detr", 64)])
def test_a_few_real_steps_lower_the_loss_at_our_size_and_without_a_cut_off(name, size):
    torch.manual_seed(0)
    model, images = build(name, 2, config_for(name, size)), torch.rand(2, 3, size, size)
    boxes = torch.tensor([[[0.1, 0.2, 0.6, 0.8]], [[0.0] * 4]]) * size
    targets = Targets(boxes, torch.tensor([[1], [0]]), torch.tensor([[True], [False]]))
    if name == "faster-rcnn":
        model.net.roi_heads.fg_bg_sampler.batch_size_per_image = 32
    optimiser, losses, sizes = torch.optim.AdamW(model.parameters(), 2e-5), [], set()
    next(model.layers()[0][0].modules()).register_forward_pre_hook(lambda _, inputs: sizes.add(inputs[0].shape[2:]))
    for _ in range(3):
        torch.manual_seed(0)
        losses.append(model.loss(images, targets))
        losses[-1].backward(), optimiser.step(), optimiser.zero_grad()
    with torch.no_grad():
        found, scores = model.eval().propose(images)
    assert losses[-1] < losses[0]
    assert (sizes, scores.shape[2], found.shape[:2]) == ({(size, size)}, 2, scores.shape[:2])


@pytest.mark.parametrize("name", ["retinanet", "faster-rcnn"])
def test_boxes_are_torchvisions_own_and_stay_exact_in_bfloat16(name):
    torch.manual_seed(0)
    model, images = build(name, 2).eval(), torch.rand(1, 3, 64, 96)
    getattr(model.net, "roi_heads", model.net).score_thresh = 0
    with torch.no_grad():
        [expected], (boxes, scores) = model.net(images), model.propose(images)
        with torch.autocast("cpu", torch.bfloat16):
            rough = model.propose(images).boxes_xyxy
    label = expected["labels"][0] - model.first_label
    rows = (scores[0, :, label] - expected["scores"][0]).abs() < 1e-6
    own = boxes[0, rows] if boxes.ndim == 3 else boxes[0, rows, label]
    assert (own.clamp(torch.zeros(4), torch.tensor([96.0, 64] * 2)) - expected["boxes"][0]).abs().amax(1).min() < 1e-3
    assert (rough != rough.bfloat16()).float().mean() > 0.9


@pytest.fixture
def tiny_detr(tmp_path):
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    small = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=5, num_queries=10, **small)
    transformers.DetrForObjectDetection(config).save_pretrained(tmp_path / "detr")
    write(tmp_path / "detr/preprocessor_config.json", {"do_normalize": True})
    return tmp_path / "detr"


def test_a_transformers_detector_starts_from_its_weights_and_then_needs_no_hub(survey, tmp_path, tiny_detr):
    result = seatrial.train(survey, f"hf:{tiny_detr}", tmp_path / "run", epochs=1, size=64)
    assert any("These start afresh: net.class_labels_classifier" in line for line in result.notes)
    tiny_detr.rename(tmp_path / "gone")
    assert seatrial.predict(tmp_path / "run", survey, tmp_path / "found.json").detections > 0


def test_stored_settings_cannot_fetch_anything():
    config = config_for("rt-detr", 64)
    config["network"] |= {
        "attn_implementation": "someone/kernel",
        "auto_map": {"AutoModel": "a/b--c.D"},
        "backbone": "a/b",
    }
    with torch.device("meta"):
        assert "/" not in build("rt-detr", 1, config).net.config._attn_implementation
    config["network"]["backbone_config"] = {"model_type": "timm_backbone", "backbone": "hf-hub:a/b"}
    with pytest.raises(InputError, match="another repository"):
        build("rt-detr", 1, config)


def test_a_failed_download_is_an_error(survey, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "empty"))
    with pytest.raises(InputError, match="could not be downloaded"):
        seatrial.train(survey, "retinanet", tmp_path / "run", weights="coco", size=64)
    with pytest.raises(InputError, match="no 'coco' weights"):
        seatrial.train(survey, "yolo11n", tmp_path / "run", weights="coco", size=64)


@pytest.mark.parametrize(("place", "model"), [(0, "yolo11n+se"), (1, "centres")])
def test_the_examples_in_the_docs(survey, tmp_path, place, model):
    examples = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/extending.md").read_text(), re.DOTALL
    )
    code = write(tmp_path / "mine.py", examples[place])
    result = seatrial.train(survey, model, tmp_path / "run", code=code, epochs=40 * place + 1, size=64, mosaic=0)
    assert seatrial.predict(tmp_path / "run", survey, tmp_path / "found.json", code=code).detections > 0
    assert result.validation.map50 >= 0.05 * place
    with pytest.raises(InputError, match="Name that file with --code"):
        seatrial.load_model(tmp_path / "run")
    with pytest.raises(InputError, match="other settings"):
        edited = write(code, examples[place] + "# edited")
        seatrial.train(survey, model, tmp_path / "run", code=edited, epochs=40 * place + 1, size=64, mosaic=0)
    with pytest.raises(InputError, match=r"mine\.py:2: NameError"):
        seatrial.profile(model, code=write(code, "\nmissing"))
