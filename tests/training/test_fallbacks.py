"""Whole runs of a tiny detector, with stand-ins for what only a GPU has."""

import pytest

torch = pytest.importorskip("torch")

import gc
import json
from functools import partial

from making import write
from safetensors.numpy import load_file
from scripted import draw_images
from stand_in_cuda import install_graphs

import seatrial
from seatrial import InputError
from seatrial.messages import collect_notes
from seatrial.options.machine import MachineOptions
from seatrial.training import context, fast_paths, loop, memory
from seatrial.training.fast_paths import FastPaths, choose_fast_paths
from seatrial.training.step import Step

CODE = """
import torch
from torch import nn
from seatrial.extend import Candidates, Detector

class Tiny(Detector):
    fixed_shapes = True

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 16, 16), nn.BatchNorm2d(4), nn.SiLU(), nn.Conv2d(4, 1, 1))

    def forward(self, images):
        return self.body(images).flatten(1).float()

    def loss(self, images, targets):
        return (self(images).mean(1) - targets.real.sum(1)).square().sum()

    def propose(self, images):
        scores = self(images).sigmoid()[..., None]
        # These boxes match nothing, so the last epoch is always the one that is kept.
        return Candidates(torch.tensor([0.0, 0, 2, 2]).expand(*scores.shape[:2], 4), scores)

class ReadingBack(Tiny):
    def loss(self, images, targets):
        images.sum().item()
        return super().loss(images, targets)

class Overflowing(Tiny):
    def forward(self, images):
        return super().forward(1e7 * images)

MODELS = {kind.__name__.lower(): lambda classes, kind=kind: kind() for kind in (Tiny, ReadingBack, Overflowing)}
"""
SETTINGS = {"epochs": 2, "size": 64, "batch": 4, "nominal_batch": 4, "precision": "float32", "repeats": False}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fallbacks")
    draw_images(folder / "set", [f"{number:03}.png" for number in range(20)])
    write(folder / "tiny.py", CODE)
    return folder


def train(folder, out, model="tiny", **settings):
    """The outcome, and the weights."""
    seatrial.train(folder / "set", model, out, code=folder / "tiny.py", device="cpu", **(SETTINGS | settings))
    weights = {name: array.tolist() for name, array in load_file(out / "weights.safetensors").items()}
    return json.loads((out / "run.json").read_text())["outcome"], weights


@pytest.fixture(scope="module")
def plain_weights(folder):
    return train(folder, folder / "plain")[1]


@pytest.fixture
def graphs(monkeypatch):
    monkeypatch.setattr(context, "choose_fast_paths", lambda *arguments: FastPaths(capture=True))
    monkeypatch.setattr(gc, "collect", lambda: 0)  # it is slow, and nothing may depend on it
    return install_graphs(monkeypatch)


def test_a_replayed_run_ends_at_the_same_weights_and_says_what_it_used(folder, tmp_path, plain_weights, graphs, capsys):
    outcome, weights = train(folder, tmp_path)
    assert weights == plain_weights
    assert outcome["captured"]
    assert outcome["precision"] == "float32"
    assert outcome["notes"] == []
    assert f"Training on {outcome['device']}, in float32." in capsys.readouterr().err


def test_a_finished_run_is_freed_before_the_next_without_the_collector(folder, tmp_path, graphs):
    settings = "model = 'tiny'\ncode = 'tiny.py'\nepochs = 1\nsize = 64\nbatch = 4\nnominal_batch = 4"
    study = write(folder / "s.toml", f"data = 'set'\nseeds = [1, 2]\nrepeats = false\n[entries.a]\n{settings}")
    gc.disable()
    try:
        seatrial.run(study, tmp_path, device="cpu")
        assert not graphs.alive
    finally:
        gc.enable()
    assert graphs.alive_at_each_start == [0, 1, 0, 1]  # each run has one for the gradients and one for the update


def test_a_failed_capture_is_dropped_and_cleaned_up(folder, tmp_path, plain_weights, graphs):
    outcome, weights = train(folder, tmp_path, "readingback")
    assert weights == plain_weights
    assert not outcome["captured"]
    assert "without CUDA graphs (RuntimeError: CUDA error: operation not permitted" in outcome["notes"][0]
    assert graphs.alive_at_each_start == [0]
    assert graphs.open_streams == 0
    assert gc.isenabled()
    torch.cuda.default_generators[0].graphsafe_set_state.assert_called_once()


def test_a_graph_that_disagrees_is_dropped(folder, tmp_path, plain_weights, graphs, monkeypatch):
    monkeypatch.setattr(fast_paths, "capture_graph", lambda work: lambda: None)
    outcome, weights = train(folder, tmp_path)
    assert weights == plain_weights
    assert "without CUDA graphs (it gives other losses than the plain step)" in outcome["notes"][0]


def test_a_graph_that_disagrees_on_one_batch_only_is_kept(folder, tmp_path, plain_weights, graphs, monkeypatch):
    capture_graph = fast_paths.capture_graph
    wrong_replays = [lambda: None]
    monkeypatch.setattr(
        fast_paths, "capture_graph", lambda work: wrong_replays.pop() if wrong_replays else capture_graph(work)
    )
    outcome, weights = train(folder, tmp_path)
    assert weights == plain_weights
    assert outcome["notes"] == []
    assert graphs.alive_at_each_start == [0, 1]


def compile_soundly(graph, inputs):
    return graph.forward


def fail_to_compile(graph, inputs):
    raise RuntimeError("Python.h: No such file or directory")


def compile_wrong_gradients(graph, inputs):
    return lambda *arguments: [2 * output - output.detach() for output in graph(*arguments)]


@pytest.mark.parametrize(
    ("backend", "complaint"),
    [(compile_soundly, None), (fail_to_compile, "Python.h"), (compile_wrong_gradients, "other gradients")],
)
def test_compiling_is_kept_only_if_it_works_and_agrees(
    folder, tmp_path, plain_weights, monkeypatch, backend, complaint
):
    monkeypatch.setattr(context, "choose_fast_paths", lambda *arguments: FastPaths(compile=True))
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    try:
        outcome, weights = train(folder, tmp_path)
    finally:
        torch.compiler.reset()
    assert weights == plain_weights
    assert outcome["compiled"] == (complaint is None)
    if complaint:
        assert complaint in outcome["notes"][0]


@pytest.mark.parametrize(("capability", "obstacle"), [((6, 0), "too old"), ((7, 5), "python3-dev")])
def test_a_machine_that_cannot_compile_does_not_try(monkeypatch, tmp_path, capability, obstacle):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(fast_paths, "find_spec", lambda name: True)
    monkeypatch.setattr(fast_paths.shutil, "which", lambda name: "gcc")
    monkeypatch.setattr(fast_paths.sysconfig, "get_path", lambda name: tmp_path)
    with collect_notes() as notes:
        paths = choose_fast_paths(MachineOptions(), torch.device("cuda"), pixels_ahead=1e15)
    assert paths == FastPaths(compile=False, capture=True)
    assert obstacle in notes[0]


def run_out_of_memory(monkeypatch, is_short):
    """In the second epoch, if `is_short(step)`."""
    update = Step.update

    def update_or_fail(step, rates, number):
        if number == 5 and is_short(step):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        update(step, rates, number)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Step, "update", update_or_fail)


def test_a_run_that_is_short_of_memory_streams_and_then_drops_its_graphs(
    folder, tmp_path, plain_weights, graphs, monkeypatch
):
    run_out_of_memory(monkeypatch, lambda step: step.data.is_on_device or step.paths.capture)
    outcome, weights = train(folder, tmp_path)
    assert weights == plain_weights
    streaming, no_graphs = outcome["notes"]
    assert "now stream" in streaming
    assert "without CUDA graphs" in no_graphs
    assert graphs.alive_at_each_start == [0, 1, 0, 1]


def test_a_run_that_never_fits_names_what_to_lower(folder, tmp_path, monkeypatch):
    run_out_of_memory(monkeypatch, lambda step: True)
    with pytest.raises(InputError, match=r"out of memory\. Lower `batch`"):
        train(folder, tmp_path)


def test_a_card_is_budgeted_from_what_is_free_and_a_container_from_its_limit(monkeypatch, tmp_path):
    write(tmp_path / "own", "0::/job/step\n")
    write(tmp_path / "job/memory.max", "9000\n")
    write(tmp_path / "job/step/memory.max", "max\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    assert memory._list_cgroup_limits() == [9000]

    monkeypatch.setattr(memory, "_measure_free_host_memory", lambda: 8000)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (400, 1600))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert memory.measure_budget(MachineOptions(jobs=2), torch.device("cuda")) == memory.Budget(device=100, host=1000)


def test_float16_is_replayed_and_resumed_with_its_loss_scale(folder, tmp_path, monkeypatch, request):
    _, early = train(folder, tmp_path / "early", precision="float16", epochs=1)
    _, plain = train(folder, tmp_path / "plain", precision="float16", epochs=6)
    assert plain["body.0.weight"] != early["body.0.weight"]  # the first updates overflow, but not all
    request.getfixturevalue("graphs")
    run_out_of_memory(monkeypatch, lambda step: step.data.is_on_device)
    outcome, weights = train(folder, tmp_path / "replayed", precision="float16", epochs=6)
    assert weights == plain
    assert outcome["captured"]
    assert outcome["precision"] == "float16"


def test_a_run_that_diverges_in_a_float16_of_our_choosing_is_trained_in_float32(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(context, "choose_dtype", lambda precision, device: torch.float16)
    outcome, _ = train(folder, tmp_path / "auto", "overflowing", precision="auto")
    assert outcome["precision"] == "float32"
    assert "trained again in float32" in outcome["notes"][0]
    with pytest.raises(InputError, match="precision='float32'"):
        train(folder, tmp_path / "asked", "overflowing", precision="float16")

    def predict(precision):
        model = seatrial.load_model(tmp_path / "auto", precision=precision, code=folder / "tiny.py")
        return model.detect(folder / "set/000.png", 0).score.tolist()

    assert predict("float16") == predict("float32") != []


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("precision", "memory"), [("auto", None), ("float16", 0)])
def test_on_a_real_gpu_a_yolo_needs_no_fallback(survey, tmp_path, precision, memory):
    seatrial.train(survey, "yolo11n", tmp_path, epochs=5, size=64, batch=4, precision=precision, memory=memory)
    outcome = json.loads((tmp_path / "run.json").read_text())["outcome"]
    assert outcome["captured"]
    assert not [text for text in outcome["notes"] if "goes on without" in text]
