"""Running a detector in PyTorch."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from seatrial.inference.engine import Engine, RawDetections, gather_candidates
from seatrial.inference.letterbox import InputSpec
from seatrial.inference.replaying import Replayer
from seatrial.messages import note
from seatrial.models.allocator import keep_some_memory
from seatrial.models.detector import Candidates, Detector
from seatrial.models.devices import pick_device, use_threads
from seatrial.models.precision import choose_dtype, mixed_precision
from seatrial.models.weights import load_weights
from seatrial.options.inference import ModelOptions
from seatrial.store.model_meta import ModelMeta

_BATCH_PIXELS_ON_CPU = 2 << 20
_BATCH_PIXELS_ON_GPU = 12 << 20


def _run_network(model: Detector, dtype: torch.dtype, pixels: torch.Tensor, min_score: float = 0) -> Candidates:
    with torch.no_grad(), mixed_precision(pixels.device, dtype):
        return model.propose_above(pixels.permute(0, 3, 1, 2) / 255, min_score)


class TorchEngine(Engine):
    def __init__(self, model: Detector, size: int, dtype: torch.dtype, threads: int | None = None) -> None:
        self.model = model
        self.dtype = dtype
        self.threads = threads
        self.nms_iou = model.nms_iou
        self.device = next(model.parameters()).device
        fixed_size = (size, size) if model.square else None
        batch_pixels = _BATCH_PIXELS_ON_CPU if self.device.type == "cpu" else _BATCH_PIXELS_ON_GPU
        self.input_spec = InputSpec(model.stride, fixed_size, batch_pixels)
        self._replayer: Replayer | None = None

    def allow_replays(self) -> None:
        """For a model that will not change any more."""
        self._replayer = Replayer(partial(_run_network, self.model, self.dtype))

    def _propose(self, pixels: torch.Tensor, min_score: float) -> Candidates:
        if self._replayer:
            candidates = self._replayer(pixels)
        else:
            candidates = _run_network(self.model, self.dtype, pixels, min_score)
        # float16 ends at 65,504. A score that has become NaN would pass for an empty picture.
        if self.dtype == torch.float16 and not all(field.isfinite().all() for field in candidates):
            note("Where this model overflows in float16, it predicts in float32.")
            self.dtype = torch.float32
            self._replayer = None
            return self._propose(pixels, min_score)
        return candidates

    def __call__(self, pixels: Any, min_score: float, mirrored: bool) -> RawDetections:
        images = torch.as_tensor(pixels, device=self.device)
        if mirrored:
            images = images.flip(2)
        boxes, scores = self._propose(images, min_score)
        fields = gather_candidates(boxes, scores, (scores > min_score).nonzero(as_tuple=True))
        return RawDetections(*(field.cpu().numpy() for field in fields))

    def limit_threads(self) -> AbstractContextManager[None]:
        return use_threads(self.threads)


def make_deployed_engine(model: Detector, size: int, precision: str, threads: int | None = None) -> TorchEngine:
    """The model's norms are folded into it, so it cannot be trained afterwards."""
    model.fold()
    keep_some_memory()
    engine = TorchEngine(model, size, choose_dtype(precision, next(model.parameters()).device), threads)
    if engine.device.type == "cuda" and model.fixed_shapes:
        engine.allow_replays()
    return engine


def open_torch(path: Path, options: ModelOptions) -> tuple[TorchEngine, ModelMeta]:
    model, meta = load_weights(path, pick_device(options.device), options.code)
    return make_deployed_engine(model, meta.size, options.precision, options.threads), meta
