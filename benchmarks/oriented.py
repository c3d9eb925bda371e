"""Train an oriented YOLO11n beside Ultralytics' for the same CPU time, and compare the oriented losses.

    seatrial split SSDD --fractions 0.55,0.1,0.35 --out ssdd-split
    python benchmarks/oriented.py ssdd-split WORK

Ours are the `probiou` runs of studies/oriented-losses.toml, and `seatrial run` on WORK/study then adds only the
other entries. The peer gets that recipe, with as many epochs as take it at least as long. Each run has a process of
its own and one thread. Times are CPU seconds from reading the data to the last saved weights, validation included.
With --default-updates, ours is the default detector with its own recipe, and its time includes its imports.
Both sets of weights go through seatrial's predictor.
"""

import argparse
import json
import shutil
import time
from pathlib import Path

import numpy as np
from accuracy_runs import train_default
from isolation import alone
from peer import save_peer_weights, time_peer_epochs
from training import MODEL, copy_small_start

import seatrial
from seatrial.cli.printing import print_comparison
from seatrial.files import write
from seatrial.options.machine import MachineOptions
from seatrial.outputs import atomic_folder
from seatrial.store.runs import RunFolder
from seatrial.store.studies import StudyFolder
from seatrial.study.jobs import plan_jobs, prepare_unfinished
from seatrial.study.prepare import prepare
from seatrial.study.publish import open_folder
from seatrial.study.study_file import read_study
from seatrial.training.trainer import Trainer

STUDY = Path(__file__).parents[1] / "studies/oriented-losses.toml"
ENTRY = "probiou"


def copy_for_peer(data, folder):
    """Ultralytics writes caches beside the labels, and skips an image if a corner lies outside it."""
    if not folder.exists():
        with atomic_folder(folder) as draft:
            shutil.copytree(data, draft, dirs_exist_ok=True)
            for file in draft.glob("labels/*/*.txt"):
                rows = np.loadtxt(file, ndmin=2)
                rows[:, 1:] = rows[:, 1:].clip(0, 1)
                np.savetxt(file, rows, "%.8g")
    return folder / "data.yaml"


def train_peer(data, out, settings):
    moments = time_peer_epochs(f"{MODEL}-obb", data, out, settings, copy_small_start, 1, time.process_time)
    return moments[-1] - moments[0]


def train_ours(job):
    import seatrial.training.loop  # noqa: F401  (the peer's imports are not timed either)

    started = time.process_time()
    Trainer(MachineOptions(threads=1)).complete(job)
    return time.process_time() - started


def time_once(file, function, *arguments):
    """The CPU seconds of a run, which is done unless `file` holds them already."""
    if not file.exists():
        write(file, json.dumps(alone(function, *arguments)))
    return json.loads(file.read_text())


def predict(run, truth, split, file):
    seatrial.predict(run, truth, file, split=split, precision="float32", threads=1, overwrite=True)
    return file


def print_time_to_accuracy(goal, seconds_by_run):
    """An epoch is taken to last its even share of the run."""
    for run, seconds in seconds_by_run.items():
        record = RunFolder(run).read()
        history = record.outcome.history
        epoch = next((epoch.epoch for epoch in history if epoch.validation.get("map50", 0) >= goal), None)
        outcome = f"after epoch {epoch}, {seconds * epoch / len(history):.0f} CPU seconds" if epoch else "never"
        print(f"Seed {record.seed} reaches the peer's mean validation mAP50 of {goal:.3f}: {outcome}")


def measure(data, work, peer_epochs, default_updates):
    context = prepare(read_study(STUDY, {"data": data}), StudyFolder(work / "study"))
    open_folder(context)
    entry = context.study.trained[ENTRY]
    recipe = entry.setup.recipe
    truth = context.protocol.dataset
    peer_data = copy_for_peer(data, work / "data")
    settings = {
        "epochs": peer_epochs,
        "imgsz": recipe.size,
        "batch": recipe.batch,
        "nbs": recipe.nominal_batch,
        "close_mosaic": recipe.close_mosaic,
    }
    predictions = {"seatrial": [], "ultralytics": []}
    seconds_by_run = {}
    peer_validation = []
    jobs = plan_jobs({ENTRY: entry}, context.protocol, {ENTRY: context.study.seeds}, context.folder, splits=())[ENTRY]
    for job in jobs:
        seed = job.record.seed
        peer_run = work / f"ultralytics{seed}"
        if default_updates:
            our_run = work / f"default{seed}"
            settings_of_ours = (data / "data.yaml", our_run, recipe.size, default_updates, seed)
            seconds = time_once(work / f"default{seed}.seconds", train_default, *settings_of_ours)["seconds"]
        else:
            [job] = prepare_unfinished([job], context.protocol) or [job]
            our_run = job.folder.path
            seconds = time_once(work / f"seatrial{seed}.seconds", train_ours, job)
        peer_seconds = time_once(
            work / f"ultralytics{seed}.seconds", train_peer, peer_data, peer_run, settings | {"seed": seed}
        )
        print(f"Seed {seed}: {seconds:.0f} CPU seconds, and {peer_seconds:.0f} for the peer", flush=True)
        save_peer_weights(MODEL, truth, peer_run, recipe.size, "oriented")
        for name, run in (("seatrial", our_run), ("ultralytics", peer_run)):
            predictions[name].append(predict(run, truth, "test", work / f"{name}{seed}.json"))
        seconds_by_run[our_run] = seconds
        on_val = predict(peer_run, truth, "val", work / f"ultralytics{seed}-val.json")
        peer_validation.append(seatrial.score(truth, on_val, split="val", repeats=False).map50)
    print_time_to_accuracy(np.mean(peer_validation), seconds_by_run)
    for metric in ("map50", "map"):
        print_comparison(seatrial.compare(truth, predictions, metric=metric, split="test", margin=0.03))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="as `seatrial split` wrote it")
    parser.add_argument("work", type=Path, help="keeps the runs, and those that it holds are not done again")
    parser.add_argument("--peer-epochs", type=int, default=10)
    parser.add_argument("--default-updates", type=int, help="train the default detector, for so many updates")
    arguments = parser.parse_args()
    measure(arguments.data.absolute(), arguments.work.absolute(), arguments.peer_epochs, arguments.default_updates)
