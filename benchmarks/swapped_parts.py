"""Where seatrial's training differs from Ultralytics' under the papers' recipe: in the step, or in the batches.

    python benchmarks/swapped_parts.py SET/data.yaml [--size 256] [--epochs 6]

The peer trains YOLO11n. Each of its batches also goes through our loss, schedule and optimiser, from the peer's
weights of that moment, so that rounding cannot add up. Then as many of our own batches are drawn, and both kinds are
described. The peer writes its caches beside the labels. It prints Markdown.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from peer import time_peer_epochs
from torch.nn.functional import max_pool2d

import seatrial
from seatrial.geometry.boxes import xyxy_to_xywh
from seatrial.models.detector import Targets
from seatrial.options.machine import MachineOptions
from seatrial.training.context import build_step, prepare_context
from seatrial.training.setup import parse_setup
from seatrial.training.warp import pack_layout, warp

MODEL = "yolo11n"
BATCH = 16


def describe_image(pixels, boxes_xyxy):
    """(3, S, S) values from 0 to 1, and its boxes in pixels."""
    value = pixels.amax(0)
    local_range = max_pool2d(value[None], 8) + max_pool2d(-value[None], 8)
    sides = np.sqrt(xyxy_to_xywh(boxes_xyxy)[:, 2:].prod(1))
    is_cut = ((boxes_xyxy < 0.01) | (boxes_xyxy > len(value) - 0.01)).any(1)
    return {
        "Boxes": len(sides),
        "Boxes under 12 px": (sides < 12).sum(),
        "Boxes over 32 px": (sides > 32).sum(),
        "Boxes at the edge": is_cut.sum(),
        "Brightness": value.mean().item(),
        "Saturation": (1 - pixels.amin(0) / value.clamp(min=1e-6)).mean().item(),
        "Sharpness": (value.diff(dim=1).abs().mean() / value.mean()).item(),
        "Share of padding": (local_range < 1e-4).float().mean().item(),
    }


def pad_peer_targets(batch):
    centres, sides = (batch["bboxes"] * batch["img"].shape[-1]).chunk(2, 1)
    columns = (torch.cat([centres - sides / 2, centres + sides / 2], 1), batch["cls"][:, 0].long())
    masks = [batch["batch_idx"] == image for image in range(len(batch["img"]))]
    fields = [[column[mask] for mask in masks] for column in (*columns, torch.ones(len(sides), dtype=torch.bool))]
    return Targets(*(torch.nn.utils.rnn.pad_sequence(field, batch_first=True) for field in fields))


def flatten(state, names):
    return torch.cat([state[name].flatten() for name in names])


class Shadow:
    """Our step, run beside the peer's."""

    def __init__(self, context):
        self.schedule = context.schedule
        self.step = build_step(context)
        self.names = [name for name, weights in self.step.model.named_parameters() if weights.requires_grad]
        self.batches = 0
        self.update_errors = []
        self.images = defaultdict(list)

    def attach(self, trainer):
        self.trainer = trainer
        self.step.optimiser.ema.model.load_state_dict(trainer.model.state_dict())
        preprocess, update = trainer.preprocess_batch, trainer.optimizer_step
        trainer.preprocess_batch = lambda batch: self.accumulate(preprocess(batch))
        trainer.optimizer_step = lambda: self.update(update)

    def accumulate(self, batch):
        model = self.step.model
        model.load_state_dict(self.trainer.model.state_dict())
        targets = pad_peer_targets(batch)
        self.step.optimiser.accumulate(model.loss(batch["img"].contiguous(memory_format=torch.channels_last), targets))
        self.batches += 1
        for pixels, boxes, real in zip(batch["img"], targets.boxes_xyxy, targets.real, strict=True):
            self.images[self.schedule.has_mosaic(self.trainer.epoch)].append(
                describe_image(pixels, boxes[real].numpy())
            )
        return batch

    def update(self, update_peer):
        before = flatten(self.trainer.model.state_dict(), self.names)
        update_peer()
        self.step.update(self.schedule.compute_rates(self.trainer.epoch, self.batches - 1), self.trainer.ema.updates)
        theirs, ours = (flatten(side.model.state_dict(), self.names) - before for side in (self.trainer, self.step))
        if theirs.any():
            self.update_errors.append(((ours - theirs).norm() / theirs.norm()).item())

    def compare_averages(self):
        """The largest difference of a tensor in the two EMAs, over that tensor's size."""
        theirs = self.trainer.ema.ema.state_dict()
        ours = self.step.optimiser.ema.model.state_dict()
        names = [name for name in ours if ours[name].is_floating_point() and theirs[name].norm() > 0.01]
        return max(((ours[name] - theirs[name]).norm() / theirs[name].norm()).item() for name in names)


def describe_our_images(data, count, mosaic):
    rng = np.random.default_rng(0)
    rows = []
    for samples in np.resize(np.arange(len(data)), (count // BATCH, BATCH)):
        layout = data.augmenter.draw_layout(samples, rng, mosaic)
        packed = pack_layout(layout, data.cache.fetch(layout.samples, None), data.cache.sizes)
        boxes = data.augmenter.place_boxes(layout)
        images = zip(warp(data.cache.pixels, *packed, data.size), boxes.boxes_xyxy, boxes.real, strict=True)
        rows += [describe_image(pixels, boxes_xyxy[real]) for pixels, boxes_xyxy, real in images]
    return rows


def main(options, work):
    recipe = {"epochs": options.epochs, "batch": BATCH, "close_mosaic": options.epochs // 2}
    keys = {"model": MODEL, "recipe": "papers", "size": options.size, "nominal_batch": BATCH, "precision": "float32"}
    dataset = seatrial.load(options.data)
    if dataset.in_split("train").sum() % BATCH:
        sys.exit(f"The peer would end each epoch with a short batch. Give a multiple of {BATCH} training images.")
    context = prepare_context(dataset, parse_setup(keys | recipe, work, "recipe"), MachineOptions(device="cpu"))
    shadow = Shadow(context)
    settings = recipe | {"imgsz": options.size, "nbs": BATCH, "device": "cpu", "val": False}
    time_peer_epochs(MODEL, options.data, work / "peer", settings, shadow.attach)
    sys.stdout = sys.__stdout__

    median, worst = np.percentile(shadow.update_errors, [50, 100])
    print(
        f"Over {len(shadow.update_errors)} updates, ours differ by a median of {median:.3%}, and {worst:.3%} at most."
    )
    print(f"The averaged weights and statistics differ by {shadow.compare_averages():.2%} at most.\n")
    print("| Mean of an image | Mosaic | seatrial | Ultralytics | Standard errors apart |\n|---|---|--:|--:|--:|")
    for mosaic, peer_rows in shadow.images.items():
        our_rows = describe_our_images(context.data, len(peer_rows), mosaic)
        for name in peer_rows[0]:
            ours, theirs = (np.array([row[name] for row in rows]) for rows in (our_rows, peer_rows))
            apart = (ours.mean() - theirs.mean()) / np.sqrt((ours.var() + theirs.var()) / len(ours))
            print(f"| {name} | {'Yes' if mosaic else 'No'} | {ours.mean():.3f} | {theirs.mean():.3f} | {apart:+.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).absolute())
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=6)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
