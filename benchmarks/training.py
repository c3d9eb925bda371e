"""Train YOLO11n beside Ultralytics with one recipe, and compare speed and accuracy.

    python benchmarks/training.py                                     # synthetic scenes, 1,000 test images
    python benchmarks/training.py --data DIR --size 256 --epochs 30   # a folder with a data.yaml of three splits

Each run has a process of its own, and the two trainers take turns. Times run from reading the data to the
last saved weights, validation included. Both sets of weights then go through seatrial's predictor, so the
comparison is of training alone.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from isolation import alone

import seatrial
from seatrial.cli.printing import print_comparison
from seatrial.data.synthetic import CLASSES, draw_survey
from seatrial.threads import cores

MODEL = "yolo11n"
CLOSE_MOSAIC = 5


def synthetic(folder, size):
    for seed, (split, lines) in enumerate({"train": 64, "val": 12, "test": 200}.items()):
        draw_survey(folder / split, lines, frames=5, size=size, seed=seed)
    (folder / "data.yaml").write_text(f"train: train\nval: val\ntest: test\nnames: {json.dumps(CLASSES)}\n")


def train_ours(data, out, seed, options):
    result = seatrial.train(
        data,
        MODEL,
        out,
        seed=seed,
        epochs=options.epochs,
        size=options.size,
        batch=options.batch,
        nominal_batch=options.nominal_batch,
        close_mosaic=CLOSE_MOSAIC,
    )
    return result.seconds


def same_start(trainer):
    """The peer gets seatrial's `small_start`, so that the recipe is one and the same."""
    from seatrial.models.catalog import build

    ours = build(MODEL, trainer.model.nc, small_start=True).state_dict()
    biases = {name: value for name, value in ours.items() if ".cv2." in name and name.endswith(".2.bias")}
    for model in (trainer.model, trainer.ema.ema):
        assert len(biases) == 3 and not model.load_state_dict(biases, strict=False).unexpected_keys


def train_peer(data, out, seed, options, threads):
    """The seconds to the end of each epoch. Left alone, Ultralytics keeps a core free; `threads` overrides that."""
    os.environ.update(YOLO_OFFLINE="true", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(out.parent))
    import torch
    from ultralytics import YOLO

    from seatrial.models.weights import save_weights
    from seatrial.store.runs import Card

    on_gpu, saved = torch.cuda.is_available(), []
    peer = YOLO(f"{MODEL}.yaml")
    peer.add_callback("on_model_save", lambda trainer: saved.append(time.monotonic()))
    peer.add_callback("on_train_start", same_start)
    if threads and not on_gpu:
        peer.add_callback("on_train_start", lambda trainer: torch.set_num_threads(threads))
    started = time.monotonic()
    peer.train(
        data=str(data),
        project=str(out.parent),
        name=out.name,
        seed=seed,
        epochs=options.epochs,
        imgsz=options.size,
        batch=options.batch,
        nbs=options.nominal_batch,
        close_mosaic=CLOSE_MOSAIC,
        cache="ram",
        workers=cores(),
        amp=on_gpu,
        deterministic=False,
        pretrained=False,
        plots=False,
    )
    names = list(peer.names.values())
    card = Card(MODEL, names, list(range(len(names))), options.size, white=None, max_boxes=300)
    save_weights(out / "weights.safetensors", peer.model.float().state_dict(), card)
    return [moment - started for moment in saved]


def measure(work, options):
    # Ultralytics writes caches beside the labels, so both train on a copy.
    if options.data:
        shutil.copytree(options.data, work / "data", copy_function=shutil.copyfile)
        for folder in (work / "data").glob("**/"):
            folder.chmod(0o755)
    else:
        synthetic(work / "data", options.size)
    data = work / "data" / "data.yaml"
    truth = seatrial.load(data)
    seconds = {"seatrial": [], "ultralytics": []}
    for seed in range(options.seeds):
        seconds["seatrial"].append(alone(train_ours, data, work / f"seatrial{seed}", seed, options))
        seconds["ultralytics"].append(alone(train_peer, data, work / f"ultralytics{seed}", seed, options, cores())[-1])
        print(f"Seed {seed}: {', '.join(f'{n} {s[-1]:.0f} s' for n, s in seconds.items())}", file=sys.stderr)
    brief = argparse.Namespace(**{**vars(options), "epochs": 4})
    ends = alone(train_peer, data, work / "default", 0, brief, None)

    for run in [*work.glob("seatrial*"), *work.glob("ultralytics*")]:
        seatrial.predict(run, truth, run / "test.json", split="test")
    models = {name: f"{work}/{name}*/test.json" for name in ("seatrial", "ultralytics")}
    group = None if options.data else r"(\w+/line\d+)"
    for metric in ("map50", "map"):
        print_comparison(seatrial.compare(truth, models, metric=metric, split="test", group=group))
    epochs = {name: statistics.mean(times) / options.epochs for name, times in seconds.items()}
    epochs["ultralytics with its own thread count (epochs 2 to 4 of one run)"] = (ends[-1] - ends[0]) / 3
    for name, epoch in epochs.items():
        speed = truth.in_split("train").sum() / epoch
        print(f"{name}: {speed:.1f} images a second; {epoch / epochs['seatrial']:.2f} times seatrial's time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=25)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--nominal-batch", type=int, default=16)
    parser.add_argument("--seeds", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args())
