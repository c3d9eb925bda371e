"""The cost of one bootstrap resample beside `hotcoco.compare`, for two runs at the size of COCO val.

    python benchmarks/resampling.py

The cost is the extra time of a call with more resamples over a call with fewer, so loading and matching
are left out on both sides. Last, it compares 30 such runs and prints the peak memory.
"""

import logging
import tempfile
import time
from functools import partial
from pathlib import Path

from coco_like import write_files
from isolation import alone, peak_megabytes

import seatrial


def slope(call, few, many):
    def seconds(resamples):
        started = time.perf_counter()
        call(resamples)
        return time.perf_counter() - started

    call(few)
    return (min(seconds(many), seconds(many)) - min(seconds(few), seconds(few))) / (many - few)


def ours(truth_file, runs):
    logging.disable()
    truth, models = seatrial.load(truth_file), {run.stem: seatrial.load_predictions(run) for run in runs}
    return slope(lambda resamples: seatrial.compare(truth, models, resamples=resamples), 64, 2048)


def peer(truth_file, runs):
    import hotcoco

    truth = hotcoco.COCO(str(truth_file))
    evaluators = [hotcoco.COCOeval(truth, truth.loadRes(str(run)), "bbox") for run in runs]
    for evaluator in evaluators:
        evaluator.evaluate()
    return slope(lambda resamples: hotcoco.compare(*evaluators, n_bootstrap=resamples), 4, 44)


def thirty(truth_file, runs):
    started = time.perf_counter()
    seatrial.compare(truth_file, {f"model{m}": runs[m::6] for m in range(6)})
    return time.perf_counter() - started, peak_megabytes()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        truth_file, runs = alone(partial(write_files, Path(scratch), images=5000, runs=30))
        own, theirs = alone(ours, truth_file, runs[:2]), alone(peer, truth_file, runs[:2])
        print(f"A resample: seatrial {1000 * own:.2f} ms, hotcoco {1000 * theirs:.0f} ms; {theirs / own:.0f} times.")
        print(
            "30 runs, 2,000 resamples, from the files: {:.0f} s, peak {:.0f} MB.".format(
                *alone(thirty, truth_file, runs)
            )
        )
