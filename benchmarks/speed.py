"""Training speed beside Ultralytics, or beside a plain DataLoader loop, as one table.

    python benchmarks/speed.py [--only TEXT]
    python benchmarks/speed.py --sonar ../shared/data/sonar     # a five-seed study against one run of the peer

It runs on the first GPU if there is one. Each side of a row has a process of its own, and the same synthetic
images, size, batch of 16 and recipe. Speeds are of whole epochs after the first, with validation on a fifth as
many images. The peer has its RAM cache, a worker for each core and, on a CPU, all cores; `--peer-compiles`
turns its compilation on. It cannot build the changes, so those rows are beside its plain YOLO11n.
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from isolation import alone, peak_megabytes
from peer import save_peer_weights, time_peer_epochs
from plain_loop import time_plain_epochs

import seatrial
from seatrial.files import write
from seatrial.models.changes.registry import load_built_in_changes
from seatrial.models.devices import describe_device, pick_device
from seatrial.models.yolo.tables import NAMES as YOLO_NAMES
from seatrial.synthetic import CLASSES, draw_survey
from seatrial.threads import count_cores

ON_GPU = torch.cuda.is_available()
EPOCHS = 6 if ON_GPU else 3
BATCH = 16
FLOAT32 = "float32"
PARALLEL = "a run on each core"
CROWDED = "100 boxes an image"
STREAMED = "streamed"


class Case(NamedTuple):
    model: str = "yolo11n"
    size: int = 640 if ON_GPU else 256
    images: int = 640 if ON_GPU else 96
    kind: str = ""
    batch: int = BATCH

    def __str__(self):
        parts = [self.model, f"{self.size} px"]
        if self.kind:
            parts.append(self.kind)
        if self.batch != BATCH:
            parts.append(f"batch {self.batch}")
        return ", ".join(parts)

    @property
    def epochs(self):
        return 2 if self.kind == STREAMED else EPOCHS

    @property
    def peer_case(self):
        """The nearest case that the peer can run."""
        if "+" in self.model or self.model.startswith("yolov13"):
            return Case()
        return self._replace(kind="") if self.kind in (FLOAT32, PARALLEL) else self


FEW = Case().images if ON_GPU else 32
CASES = [
    Case(size=256),
    Case(size=640, images=FEW),
    Case(size=256, kind=FLOAT32),
    Case(size=640, images=FEW, kind=FLOAT32),
    Case(kind=PARALLEL),
    Case(size=1280, images=FEW // 4, batch=BATCH if ON_GPU else 4),
    Case(kind=CROWDED, images=FEW),
    Case(kind=STREAMED, size=640 if ON_GPU else 64, images=20_000),
    *(Case(model) for model in ("yolov5n", "yolov8n", "yolov10n", "yolo26n", "yolov13n")),
    *(Case(f"yolo11n+{change}", images=FEW) for change in sorted(load_built_in_changes().keys() - {"nms", "r83"})),
    *(
        Case(model, 300 if model == "ssd300" else Case().size, FEW // 4, batch=BATCH if ON_GPU else 4)
        for model in ("ssd300", "retinanet", "faster-rcnn", "rt-detr")
    ),
]


def make_data(case, work):
    folder = work / f"{case.size}-{case.images}-{case.kind == CROWDED}"
    if not folder.exists():
        for seed, (split, count) in enumerate({"train": case.images, "val": case.images // 5, "test": 2}.items()):
            draw_survey(folder / split, lines=max(count // 2, 1), frames=2, size=case.size, seed=seed)
        if case.kind == CROWDED:
            rng = np.random.default_rng(0)
            for file in folder.glob("*/line*.txt"):
                np.savetxt(file, rng.uniform([0, 0.1, 0.1, 0.03, 0.03], [0, 0.9, 0.9, 0.1, 0.1], (100, 5)), "%g")
        write(folder / "data.yaml", f"train: train\nval: val\ntest: test\nnames: {list(CLASSES)}\n")
    return folder / "data.yaml"


def time_our_epochs(data, out, case, threads):
    """The moment at which each epoch's validation ends, and the process's peak memory."""
    from seatrial.training.validator import Validator

    logging.disable()
    epoch_ends = []
    start = Validator.start

    def validate_and_note_time(*arguments):
        scores = start(*arguments)
        scores.result()
        epoch_ends.append(time.monotonic())
        return scores

    Validator.start = validate_and_note_time
    seatrial.train(
        data,
        case.model,
        out,
        recipe="papers",
        epochs=case.epochs,
        size=case.size,
        batch=case.batch,
        precision="float32" if case.kind == FLOAT32 else "auto",
        memory=0.1 if case.kind == STREAMED else None,
        threads=threads,
        compile=ON_GPU,
    )
    return epoch_ends, peak_megabytes()


def compute_speed(case, epoch_ends):
    """Images a second, after the first epoch."""
    return case.images * (len(epoch_ends) - 1) / (epoch_ends[-1] - epoch_ends[0])


def measure_ours(case, work):
    """Images a second and peak megabytes, each summed over the runs that train at once."""
    jobs = count_cores() if case.kind == PARALLEL else 1
    data = make_data(case, work)
    with ThreadPoolExecutor(jobs) as pool:
        futures = [
            pool.submit(alone, time_our_epochs, data, tempfile.mkdtemp(dir=work), case, count_cores() // jobs)
            for _ in range(jobs)
        ]
    epoch_ends, peaks = zip(*(future.result() for future in futures), strict=True)
    return sum(compute_speed(case, ends) for ends in epoch_ends), sum(peaks)


@cache
def measure_peer(case, work, compiles):
    data = make_data(case, work)
    if case.model not in YOLO_NAMES:
        return compute_speed(case, alone(time_plain_epochs, case.model, data, case.size, case.batch, case.epochs))
    settings = {"epochs": case.epochs, "imgsz": case.size, "batch": case.batch, "compile": compiles}
    _, *epoch_ends = alone(time_peer_epochs, case.model, data, Path(tempfile.mkdtemp(dir=work), "peer"), settings)
    return compute_speed(case, epoch_ends)


def print_table(work, options):
    print(f"{describe_device(pick_device(None))}; torch {torch.__version__}\n")
    print("| Case | Images a second | Peer | Ratio | Peak memory, MB |\n|---|--:|--:|--:|--:|")
    for case in CASES:
        if options.only not in str(case) or (ON_GPU and case.kind == PARALLEL):
            continue
        ours, peak = measure_ours(case, work)
        peers = measure_peer(case.peer_case, work, options.peer_compiles)
        print(f"| {case} | {ours:.3g} | {peers:.3g} | {ours / peers:.1f} | {peak:,.0f} |", flush=True)


def time_five_seeds(work, options):
    """Each side has a fresh process, so times include imports, compiling and, for ours, the audit and the report."""
    data = seatrial.split(options.sonar, work / "sonar").data[0]
    train = f"[train]\nrecipe = 'papers'\nepochs = {options.epochs}\nsize = 640\npatience = 0"
    write(work / "five.toml", f"data = '{data}'\nseeds = [0, 1, 2, 3, 4]\n{train}\n[entries.plain]\nmodel = 'yolo11n'")
    command = [sys.executable, "-m", "seatrial", "run", "five.toml", "--jobs", str(options.jobs), "--json"]
    started = time.monotonic()
    study = json.loads(subprocess.run(command, cwd=work, check=True, stdout=subprocess.PIPE).stdout)
    print(f"Five seeds: {time.monotonic() - started:.0f} s.", flush=True)

    started = time.monotonic()
    settings = {"epochs": options.epochs, "imgsz": 640, "patience": 0, "compile": options.peer_compiles}
    alone(time_peer_epochs, "yolo11n", data, work / "peer", settings)
    print(f"One run of Ultralytics: {time.monotonic() - started:.0f} s.")

    save_peer_weights("yolo11n", data, work / "peer", 640)
    seatrial.predict(work / "peer/weights.safetensors", data, work / "peer.json", split="test")
    peer_score = seatrial.score(data, work / "peer.json", split="test", repeats=False).map50
    scores = ", ".join(f"{run['test']['map50']:.3f}" for run in study["entries"]["plain"]["runs"])
    print(f"Test mAP50: {scores}, against {peer_score:.3f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="run the rows whose name holds this text")
    parser.add_argument("--sonar", type=Path)
    parser.add_argument("--epochs", type=int, default=300, help="of the five-seed study")
    parser.add_argument("--jobs", type=int, default=1, help="seeds at once in the five-seed study")
    parser.add_argument("--peer-compiles", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (time_five_seeds if arguments.sonar else print_table)(Path(scratch), arguments)
