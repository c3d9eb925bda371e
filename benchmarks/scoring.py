"""Score COCO files beside hotcoco and ultrafast-pycocotools.

    python benchmarks/scoring.py [--only TEXT]

Each tool has a process of its own. Times are the best of several rounds after a small warm-up, and memory
is the process's peak in the first round, imports included.
"""

import argparse
import contextlib
import importlib
import io
import logging
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from isolation import alone, peak_megabytes

CASES = {
    "100 images": {"images": 100},
    "5,000 images": {"images": 5000},
    "5,000 images, unrounded": {"images": 5000, "digits": None},
    "50,000 images": {"images": 50_000},
    "1,000 crowded images": {"images": 1000, "classes": 3, "boxes": 120, "detections": 170},
}
TOOLS = ("seatrial", "hotcoco", "ultrafast_pycocotools")


def one_round(tool, truth_file, predictions_file):
    """Seconds to load, seconds to evaluate, and the mAP."""
    module, started = importlib.import_module(tool), time.perf_counter()
    if tool == "seatrial":
        truth, found = module.load(truth_file), module.load_predictions(predictions_file)
        loaded = time.perf_counter()
        value = module.score(truth, found, max_detections=100).map
    else:
        truth = module.COCO(str(truth_file))
        found = truth.loadRes(str(predictions_file))
        loaded = time.perf_counter()
        evaluator = module.COCOeval(truth, found, "bbox")
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        value = evaluator.stats[0]
    return loaded - started, time.perf_counter() - loaded, value


def measure(tool, warm_up, files, rounds):
    logging.disable()
    with contextlib.redirect_stdout(io.StringIO()):
        one_round(tool, *warm_up)
        times, peak = [one_round(tool, *files)], peak_megabytes()
        times += [one_round(tool, *files) for _ in range(rounds - 1)]
    return *map(min, zip(*times, strict=True)), peak


def command_seconds(*words):
    def once():
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "seatrial", *words], check=True, capture_output=True)
        return time.perf_counter() - started

    return min(once() for _ in range(3))


def written(folder, **case):
    from coco_like import write_files

    folder.mkdir()
    truth, [run] = write_files(folder, **case)
    return truth, run


def main(work, only):
    warm_up = written(work / "warm-up", images=5)
    print("| Case | Tool | Load, s | Evaluate, s | Both, s | Peak, MB |\n|---|---|--:|--:|--:|--:|")
    for number, (name, case) in enumerate(item for item in CASES.items() if only in item[0]):
        files, values = alone(partial(written, work / str(number), **case)), []
        for tool in TOOLS:
            load, evaluate, value, peak = alone(measure, tool, warm_up, files, 2 if case["images"] > 5000 else 5)
            print(f"| {name} | {tool} | {load:.3f} | {evaluate:.3f} | {load + evaluate:.3f} | {peak:.0f} |", flush=True)
            values.append(value)
        assert max(values) - min(values) < 1e-9, values
    print(f"\n`seatrial --help`: {command_seconds('--help'):.2f} s.")
    print(f"`seatrial score` on five images: {command_seconds('score', *warm_up):.2f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().only)
