"""One batch on the device: warp, loss, gradients and, when it is due, the update."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from seatrial.models.detector import Detector, Targets
from seatrial.models.devices import mixed_precision
from seatrial.training.augmentation import Layout
from seatrial.training.capture import Captured
from seatrial.training.material import Material
from seatrial.training.optimiser import Optimiser
from seatrial.training.schedule import Rates
from seatrial.training.warp import pack, warp


def _upload(target: Tensor, source: Tensor) -> None:
    """From pinned memory, a copy to a GPU does not make the host wait."""
    target.copy_(source.pin_memory() if target.is_cuda else source, non_blocking=True)


class Step:
    def __init__(self, model: Detector, optimiser: Optimiser, material: Material, compiled: bool) -> None:
        self.model, self.optimiser, self.material = model, optimiser, material
        self.captured = material.device.type == "cuda" and model.fixed_shapes
        self.warp = torch.compile(warp, dynamic=False) if compiled else warp
        if compiled and self.captured:
            model.compile(dynamic=False)
        self.padding = material.augmenter.usual_padding(material.schedule.batch) if self.captured else 0
        self.loss_sum = torch.zeros((), device=material.device)
        self._inputs: list[Tensor] = []
        self._learn: Callable[[], None]
        self._update = self._replayable(optimiser.update)

    def _replayable(self, work: Callable[[], None]) -> Callable[[], None]:
        return Captured(work) if self.captured else work

    def gradients(self, tiles: Tensor, frames: Tensor, boxes: Tensor) -> None:
        material = self.material
        images = self.warp(material.bank.pixels, tiles, frames, material.recipe.size)
        with mixed_precision(material.device, material.bfloat16):
            loss = self.model.loss(images, Targets(boxes[..., :4], boxes[..., 4].long(), boxes[..., 5] > 0))
        self.optimiser.accumulate(loss)
        self.loss_sum += loss.detach()

    def learn(self, layout: Layout) -> None:
        """Add this batch's gradients to those that wait for the next update."""
        bank, boxes = self.material.bank, self.material.augmenter.targets(layout)
        if self.padding:
            # A batch more crowded than any before it costs a new capture, never a box.
            while self.padding < boxes.shape[1]:
                self.padding *= 2
            boxes = np.pad(boxes, [(0, 0), (0, self.padding - boxes.shape[1]), (0, 0)])
        inputs = [*pack(layout, bank.fetch(layout.rows), bank.sizes), torch.from_numpy(boxes)]
        if not self._inputs or self._inputs[-1].shape != boxes.shape:
            self._inputs = [torch.empty_like(tensor, device=self.material.device) for tensor in inputs]
            self._learn = self._replayable(partial(self.gradients, *self._inputs))
        for target, source in zip(self._inputs, inputs, strict=True):
            _upload(target, source)
        self._learn()

    def update(self, rates: Rates, number: int) -> None:
        _upload(self.optimiser.knobs, self.optimiser.knobs_for(rates, number))
        self._update()
