"""One batch on the device: warp, loss, gradients and, when it is due, the update."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from seatrial.models.detector import Detector, Targets
from seatrial.models.precision import mixed_precision
from seatrial.progress import say
from seatrial.training.augmentation import Layout
from seatrial.training.data import TrainData
from seatrial.training.fast_paths import FastPaths, find_fastest
from seatrial.training.flat import group_parameters
from seatrial.training.optimiser import Optimiser, pack_hyperparams
from seatrial.training.schedule import Rates
from seatrial.training.trial import Trial, Work
from seatrial.training.warp import pack_layout, warp

_MAX_COMPILATIONS = 64
"""Of one function. Each fold, size and padding takes one, and torch's own limit is 8."""
_TRIAL_NORM_FACTOR = 0.1
_TRIAL_LOSS_SCALE = 256


class _Inputs(NamedTuple):
    """All that differs from one batch to the next: what `warp` takes, and the fields of `Targets`."""

    quadrants: Tensor
    canvases: Tensor
    boxes_xyxy: Tensor
    labels: Tensor
    real: Tensor


def _upload(target: Tensor, source: Tensor) -> None:
    """From pinned memory, a copy to an NVIDIA GPU does not make the host wait."""
    if target.is_cuda:
        target.copy_(source.pin_memory(), non_blocking=True)
    else:
        target.copy_(source)


@dataclass
class _GradientPass:
    """Apart from `Step`, which holds it. A graph that referred to its step would outlive the run in that cycle."""

    model: Detector
    optimiser: Optimiser
    data: TrainData
    dtype: torch.dtype
    loss_sum: Tensor
    compiled_warp: Callable[..., Tensor] | None = None

    def _run(self, inputs: _Inputs, warp_images: Callable[..., Tensor]) -> None:
        data = self.data
        # A GPU's warp is bound by its memory, and a network in 16 bits rounds its input anyway.
        is_half_enough = data.device.type != "cpu" and self.dtype != torch.float32
        colour_dtype = torch.float16 if is_half_enough else torch.float32
        images = warp_images(data.cache.pixels, inputs.quadrants, inputs.canvases, data.size, colour_dtype)
        with mixed_precision(data.device, self.dtype):
            loss = self.model.loss(images, Targets(inputs.boxes_xyxy, inputs.labels, inputs.real))
        self.optimiser.accumulate(loss)
        self.loss_sum += loss.detach()

    def run_plain(self, inputs: _Inputs) -> None:
        # A model is compiled in place, so it must be told to set that code aside.
        with torch.compiler.set_stance("force_eager") if self.compiled_warp else nullcontext():
            self._run(inputs, warp)

    def run_compiled(self, inputs: _Inputs) -> None:
        if self.compiled_warp is None:
            say("Compiling the step. For a new model this takes minutes.")
            self.compiled_warp = torch.compile(warp, dynamic=False)
            self.model.compile(dynamic=False)
        with torch._dynamo.config.patch(recompile_limit=_MAX_COMPILATIONS):
            self._run(inputs, self.compiled_warp)

    def _prepare_trial(self) -> None:
        self.optimiser.gradient.zero_()
        self.loss_sum.zero_()
        # An untrained YOLO is chaotic: in bfloat16, rounding alone changes its gradients by their own size.
        # With small scales in its norms it is nearly linear, and that change is under a tenth.
        for scale in group_parameters(self.model).norm_scales:
            scale.detach().mul_(_TRIAL_NORM_FACTOR)
        if self.optimiser.loss_scale:
            self.optimiser.loss_scale.scale.clamp_(max=_TRIAL_LOSS_SCALE)

    def _perturb_weights(self) -> None:
        # A GPU's float32 convolutions round as float16 does.
        rounding = torch.finfo(torch.bfloat16 if self.dtype == torch.bfloat16 else torch.float16).eps / 2
        weights = self.optimiser.weights
        weights.addcmul_(weights, torch.randn_like(weights), value=rounding)

    def make_trial(self) -> Trial:
        optimiser = self.optimiser
        return Trial(
            device=self.data.device,
            watched={
                "losses": [self.loss_sum],
                "gradients": optimiser.gradient_views,
                "batch statistics": list(self.model.buffers()),
            },
            inputs=[optimiser.weights, *optimiser.state_dict().values()],
            prepare=self._prepare_trial,
            perturb=self._perturb_weights,
        )


class Step:
    def __init__(
        self, model: Detector, optimiser: Optimiser, data: TrainData, batch: int, dtype: torch.dtype, paths: FastPaths
    ) -> None:
        self.model = model
        self.optimiser = optimiser
        self.data = data
        self.paths = paths
        if not model.fixed_shapes:
            paths.drop_all()
        # Room for so many boxes an image, so that a fast path's shapes stay the same. 0 takes each batch as it comes.
        self.padding = data.augmenter.estimate_padding(batch) if paths.any else 0
        self.loss_sum = torch.zeros((), device=data.device)
        self._pass = _GradientPass(model, optimiser, data, dtype, self.loss_sum)
        self._trial = self._pass.make_trial()
        self._inputs: _Inputs | None = None
        self._accumulate: Work | None = None
        self._update: Work | None = None

    def _load_inputs(self, layout: Layout, upcoming: Layout | None) -> _Inputs:
        boxes = self.data.augmenter.place_boxes(layout)
        if self.padding:
            # A batch more crowded than any before it costs a new capture, never a box.
            while self.padding < boxes.slots:
                self.padding *= 2
            boxes = boxes.pad(self.padding)
        cache = self.data.cache
        starts = cache.fetch(layout.samples, upcoming.samples if upcoming else None)
        on_host = _Inputs(*pack_layout(layout, starts, cache.sizes), *map(torch.from_numpy, boxes))

        # A graph reads its inputs from where they lay when it was captured, so they are written in place.
        if self._inputs is None or self._inputs.real.shape != on_host.real.shape:
            self._accumulate = None
            self._inputs = _Inputs(*(torch.empty_like(tensor, device=self.data.device) for tensor in on_host))
        for target, source in zip(self._inputs, on_host, strict=True):
            _upload(target, source)
        return self._inputs

    def accumulate(self, layout: Layout, upcoming: Layout | None = None) -> None:
        """Add this batch's gradients to those that wait for the next update. `upcoming` is the next batch."""
        inputs = self._load_inputs(layout, upcoming)
        plain = partial(self._pass.run_plain, inputs)
        if self._accumulate is None:
            compiled = partial(self._pass.run_compiled, inputs)
            self._accumulate = find_fastest(plain, compiled, self._trial, self.paths)
        work = self._accumulate or plain
        work()

    def update(self, rates: Rates, number: int) -> None:
        """Updates are numbered from 1."""
        optimiser = self.optimiser
        _upload(optimiser.hyperparams, pack_hyperparams(rates, number, self.data.augmenter.recipe.ema))
        if self._update is None:
            trial = Trial(self.data.device, watched={"updates": optimiser.list_updated_tensors()})
            self._update = find_fastest(optimiser.update, None, trial, self.paths)
        work = self._update or optimiser.update
        work()
