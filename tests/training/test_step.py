import pytest

torch = pytest.importorskip("torch")

import numpy as np
from stand_in_cuda import install_graphs
from torch.utils._python_dispatch import TorchDispatchMode

import seatrial
from seatrial.models.yolo import blocks
from seatrial.options.machine import MachineOptions
from seatrial.options.recipe import Recipe
from seatrial.training.context import build_model, prepare_context
from seatrial.training.fast_paths import FastPaths
from seatrial.training.optimiser import Optimiser
from seatrial.training.schedule import Schedule
from seatrial.training.setup import Setup
from seatrial.training.step import Step


def make_step(survey, device="cpu", paths=None, model="yolo11n", **settings):
    dataset = seatrial.load(survey)
    dataset = dataset.with_images(split=np.array(["train"] * 48 + ["val"] * 12, object))
    setup = Setup(model, Recipe(size=64, batch=4, small_start=False, **settings))
    context = prepare_context(dataset, setup, MachineOptions(device=device))
    torch.manual_seed(0)
    network = build_model(context)
    scale_loss = context.dtype == torch.float16
    optimiser = Optimiser(network, setup.spec.long_run_optimizer, weight_decay=0.0005, scale_loss=scale_loss)
    return Step(network, optimiser, context.data, setup.recipe.batch, context.dtype, paths or FastPaths())


@pytest.fixture
def unfused_norms(monkeypatch):
    """As on a GPU."""
    monkeypatch.setattr(blocks, "norm_silu", lambda x, norm: torch.nn.functional.silu(norm(x)))


def advance(step, number):
    augmenter = step.data.augmenter
    schedule = Schedule(augmenter.recipe, len(step.data), len(step.data.dataset.classes.names))
    step.loss_sum.zero_()
    step.accumulate(augmenter.draw_layout(np.arange(4) + 4 * number, np.random.default_rng(number), mosaic=True))
    step.update(schedule.compute_rates(0, number), number + 1)
    return step.loss_sum.item()


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert not any(getattr(a, "dtype", None) == torch.float64 for a in args), "Apple's GPU has no float64"
        self.calls.append((operation, [a.shape if isinstance(a, torch.Tensor) else None for a in args]))
        return operation(*args, **(kwargs or {}))


class Recorded:
    """Stands where a CUDA graph would, and keeps what each call did."""

    def __init__(self, work):
        self.work = work
        self.runs = []

    def __call__(self):
        with Recorder() as recorder:
            self.work()
        self.runs.append(recorder.calls)


EVERY_BLOCK = [
    "yolo11n",
    "yolo26n+sdfm+lgag+dysample+cbam+c2psa-mona+mcattn+stripshadow+dcnv4+hpdown+mfa+adafocal+sd-loss+nwd",
    "yolo11n+efficientvim:first2+vssblock:last2+spd-conv+asf+dyhead",
    "yolo11n+bifpn+detect-ppa",
    "yolo11n+hsfpn",
    "yolo11n+cspstage",
    "yolo11n+p2+no-p5",
    "yolov5n",
    "yolov10n",
    "yolov13n",
]


@pytest.mark.parametrize("model", EVERY_BLOCK)
def test_a_step_has_fixed_shapes_and_reads_nothing_back(survey, monkeypatch, unfused_norms, model):
    monkeypatch.setattr("seatrial.training.step.find_fastest", lambda plain, *others: Recorded(plain))
    step = make_step(survey, paths=FastPaths(capture=True), model=model)
    for number in range(3):
        advance(step, number)
    for part in (step._accumulate, step._update):
        assert part.runs[0] == part.runs[1] == part.runs[2]
        names = {str(operation).split(".")[1] for operation, _ in part.runs[0]}
        assert names.isdisjoint({"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "is_nonzero"})
    assert step.loss_sum.isfinite()


def test_a_replayed_yolo_passes_its_check_and_trains_as_the_plain_one(survey, monkeypatch, unfused_norms):
    graphs = install_graphs(monkeypatch)
    settings = {"model": "yolo11n+mcattn", "precision": "float32", "warmup_epochs": 0}
    replayed = make_step(survey, paths=FastPaths(capture=True), **settings)
    replayed_losses = [advance(replayed, number) for number in range(3)]
    plain = make_step(survey, **settings)
    plain.padding = replayed.padding
    assert [advance(plain, number) for number in range(3)] == replayed_losses
    assert torch.equal(plain.optimiser.weights, replayed.optimiser.weights)
    assert replayed.paths.capture
    assert len(graphs.alive) == 2


def test_padding_grows_rather_than_drop_a_box(survey):
    padded = make_step(survey, precision="float32")
    exact = make_step(survey, precision="float32")
    padded.padding = 1
    assert advance(padded, 0) == pytest.approx(advance(exact, 0), rel=1e-4)
    assert padded.padding >= exact._inputs.real.shape[1] > 1


def test_bfloat16_gives_nearly_the_same_loss(survey):
    losses = [advance(make_step(survey, precision=precision), 0) for precision in ("float32", "bfloat16")]
    assert losses[1] != losses[0]
    assert losses[1] == pytest.approx(losses[0], rel=0.15)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("model", "compiled"), [("yolo11n", True), *((model, False) for model in EVERY_BLOCK)])
def test_replayed_graphs_follow_the_cpu(survey, model, compiled):
    settings = {"model": model, "precision": "float32", "learning_rate": 1e-4, "warmup_epochs": 0}
    on_cpu = make_step(survey, **settings)
    on_gpu = make_step(survey, "cuda", FastPaths(compile=compiled, capture=True), **settings)
    for number in range(8):
        assert advance(on_gpu, number) == pytest.approx(advance(on_cpu, number), rel=0.05 if "+" not in model else 0.3)
    assert on_gpu.paths.capture
    assert on_gpu.paths.compile == compiled
