from pathlib import Path

import cv2
import msgspec
import numpy as np

from seatrial.extras import require
from seatrial.files import PathLike, optional_path
from seatrial.inference.costs import Cost, Latency, latency_of
from seatrial.inference.predicting import Model
from seatrial.messages import InputError, count
from seatrial.store.locating import weights_file
from seatrial.store.runs import Card
from seatrial.threads import cores
from seatrial.training.setup import setup_of

_SECONDS = 3


def _picture(size: int) -> np.ndarray:
    return cv2.resize(np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8), (size, size))


def _in_onnx(model: Model, threads: int | None) -> Latency:
    picture = _picture(model.card.size)
    return latency_of(lambda: model.detect(picture), f"ONNX Runtime, {count(threads or cores(), 'thread')}", _SECONDS)


def _of_exported(file: Path, threads: int | None) -> Cost:
    require("onnx")
    from seatrial.inference.onnx_engine import open_onnx

    engine, card = open_onnx(file, threads)
    latency, stored = _in_onnx(Model(engine, card), threads), engine.metadata
    return Cost(
        **msgspec.structs.asdict(latency),
        model=card.model,
        size=card.size,
        parameters=stored.parameters,
        gflops=stored.gflops,
        megabytes=file.stat().st_size / 1e6,
        peak_memory_mb=None,
        onnx=latency,
    )


def profile(
    model: PathLike,
    *,
    classes: int | None = None,
    size: int | None = None,
    onnx_threads: int | None = None,
    device: str | None = None,
    precision: str = "auto",
    code: PathLike | None = None,
) -> Cost:
    """Measure a model's size and speed, by its name (with 80 classes unless told) or from its weights."""
    path, own_code = Path(model).expanduser(), optional_path(code)
    stored = path.exists() or path.suffix in (".safetensors", ".onnx")
    if any(value is not None and value < 1 for value in (classes, onnx_threads)) or (stored and classes):
        raise InputError("--classes and --onnx-threads are at least 1, and weights have their own classes.")
    if stored and weights_file(path).suffix.lower() == ".onnx":
        return _of_exported(path, onnx_threads)
    require("train", *["export"] * bool(onnx_threads))
    from seatrial.inference.profiling import cost_of
    from seatrial.models.catalog import build, config_for
    from seatrial.models.devices import pick_device
    from seatrial.models.weights import load_weights

    if stored:
        detector, card = load_weights(weights_file(path), pick_device(device), own_code)
    else:
        card = Card(str(model), [str(k) for k in range(classes or 80)], list(range(classes or 80)), 640, None, 300)
    asked = {"model": card.model, "size": size or (card.size if stored else None), "code": code, "precision": precision}
    setup = setup_of(asked, Path(), "profile")
    card.model, card.size = setup.model, setup.recipe.size
    if not stored:
        card.config = config_for(card.model, card.size)
        detector = build(card.model, len(card.classes), card.config, own_code).placed(pick_device(device))
    cost = cost_of(detector, card, _picture(card.size), precision, _SECONDS)
    if onnx_threads:
        from seatrial.inference.exporting import exported
        from seatrial.inference.onnx_engine import OnnxEngine

        content = exported(detector.cpu(), card, (card.size, card.size))
        cost.onnx = _in_onnx(Model(OnnxEngine(content, onnx_threads), card), onnx_threads)
    return cost
