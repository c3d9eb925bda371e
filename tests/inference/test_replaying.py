import pytest

torch = pytest.importorskip("torch")

import numpy as np
from stand_in_cuda import install_graphs

from seatrial.inference import replaying
from seatrial.inference.replaying import Replayer
from seatrial.inference.torch_engine import TorchEngine, make_deployed_engine
from seatrial.messages import collect_notes
from seatrial.models.catalog import resolve_spec
from seatrial.models.detector import Candidates


def measure(pixels):
    return Candidates(pixels.float().mean(1), pixels.float().amax(2) / 255)


def check_calls(replayer, widths):
    torch.manual_seed(0)
    pictures = [torch.randint(256, (1, 4, width, 3), dtype=torch.uint8) for width in widths]
    results = [replayer(pixels) for pixels in pictures]  # a later call must not write over an earlier result
    torch.testing.assert_close(results, list(map(measure, pictures)))


def test_only_a_few_shapes_that_recur_are_captured(monkeypatch):
    graphs = install_graphs(monkeypatch)
    replayer = Replayer(measure)
    check_calls(replayer, [2, 3] * 4)
    assert not graphs.alive
    check_calls(replayer, [2, 3, 4, 5, 6, 7] * 7)
    assert len(graphs.alive) == 4


def test_a_replay_that_disagrees_is_dropped(monkeypatch):
    monkeypatch.setattr(replaying, "capture_graph", lambda work: work() or (lambda: None))
    with collect_notes() as notes:
        check_calls(Replayer(measure), [2, 3] * 7)
    assert notes == ["Prediction goes on without CUDA graphs (it gives other boxes than the plain network)."]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["yolo11n", "yolo26n", "default"])
def test_on_a_gpu_replays_give_the_plain_networks_boxes(name):
    torch.manual_seed(0)
    model = resolve_spec(name).build(2, None).placed(torch.device("cuda"))
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0  # with fresh statistics, the picture would not matter
    model(torch.rand(4, 3, 96, 128, device="cuda"))
    engine = make_deployed_engine(model.eval(), 128, "float32")
    plain = TorchEngine(model, 128, torch.float32)
    with collect_notes() as notes:
        for pixels in np.random.default_rng(0).integers(256, size=(8, 1, 96, 128, 3), dtype=np.uint8):
            replayed, expected = (each(pixels, -1, mirrored=False) for each in (engine, plain))
            np.testing.assert_allclose(replayed.boxes_xyxy, expected.boxes_xyxy, atol=0.01)
            np.testing.assert_allclose(replayed.score, expected.score, rtol=1e-3)
    assert notes == []
    assert len(engine._replayer._graphs) == 1
