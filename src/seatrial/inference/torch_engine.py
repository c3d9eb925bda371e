"""Running a detector in PyTorch."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch

from seatrial.inference.engine import Engine, RawDetections, gather_candidates
from seatrial.inference.letterbox import InputSpec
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

    def _propose(self, images: torch.Tensor, min_score: float) -> Candidates:
        with torch.no_grad(), mixed_precision(self.device, self.dtype):
            candidates = self.model.propose_above(images, min_score)
        # float16 ends at 65,504. A score that has become NaN would pass for an empty picture.
        if self.dtype == torch.float16 and not all(field.isfinite().all() for field in candidates):
            note("Where this model overflows in float16, it predicts in float32.")
            self.dtype = torch.float32
            return self._propose(images, min_score)
        return candidates

    def __call__(self, pixels: Any, min_score: float, mirrored: bool) -> RawDetections:
        images = torch.as_tensor(pixels, device=self.device)
        if mirrored:
            images = images.flip(2)
        boxes, scores = self._propose(images.permute(0, 3, 1, 2) / 255, min_score)
        fields = gather_candidates(boxes, scores, (scores > min_score).nonzero(as_tuple=True))
        return RawDetections(*(field.cpu().numpy() for field in fields))

    def limit_threads(self) -> AbstractContextManager[None]:
        return use_threads(self.threads)


def make_deployed_engine(model: Detector, size: int, precision: str, threads: int | None = None) -> TorchEngine:
    """The model's norms are folded into it, so it cannot be trained afterwards."""
    model.fold()
    keep_some_memory()
    return TorchEngine(model, size, choose_dtype(precision, next(model.parameters()).device), threads)


def open_torch(path: Path, options: ModelOptions) -> tuple[TorchEngine, ModelMeta]:
    model, meta = load_weights(path, pick_device(options.device), options.code)
    return make_deployed_engine(model, meta.size, options.precision, options.threads), meta
