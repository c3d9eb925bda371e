"""Accuracy against time: the default detector beside Ultralytics, in float32 on one thread.

    seatrial split DATA --out SET
    python benchmarks/accuracy.py SET/data.yaml --work DIR --size 192 --updates 550 1450 \\
        --scratch-epochs 100 --coco yolov5n.pt --coco-epochs 50

Ultralytics trains YOLO11n from random weights, and fine-tunes the backbone and neck of a COCO-trained YOLOv5n, with its
own defaults. The default detector is trained once for each length. Times are CPU seconds from the start of a fresh
process, which on one thread of an idle machine are the wall's too. All weights go through seatrial's predictor.
It prints Markdown, and draws DIR/accuracy.svg. Finished runs in DIR are kept.
"""

import argparse
import json
import os
import shutil
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

import altair as alt
from accuracy_runs import train_default, train_peer
from isolation import alone
from peer import save_peer_weights

import seatrial
from seatrial.files import write

DEFAULT = "default"


class Contender(NamedTuple):
    model: str
    length: int
    """In updates for the default, and in epochs for the peer."""

    def __str__(self):
        if self.model == DEFAULT:
            return f"Default, {self.length:,} updates"
        return f"Ultralytics {'YOLO11n' if self.model == 'yolo11n' else 'COCO YOLOv5n'}, {self.length} epochs"

    def locate(self, options, seed):
        return options.work / f"{self.model}-{self.length}-seed{seed}"

    def train(self, options, seed):
        """Its timing, which is read back if the run is there."""
        out = self.locate(options, seed)
        if not (out / "timing.json").exists():
            shutil.rmtree(out, ignore_errors=True)
            run = (options.data, out, options.size, self.length, seed)
            if self.model == DEFAULT:
                timing = alone(train_default, *run)
            else:
                timing = alone(train_peer, self.model, options.coco if self.model == "yolov5n" else None, *run)
            write(out / "timing.json", json.dumps(timing))
        return json.loads((out / "timing.json").read_text())

    def predict(self, options, seed, weights="weights"):
        run = self.locate(options, seed)
        file = options.work / f"{run.name}-{weights}.json"
        if not file.exists():
            seatrial.predict(run / f"{weights}.safetensors", options.data, file, split="test", precision="float32")
        return file


def measure_late_gain(timings):
    """What the last fifth of the epochs added to the best validation mAP50. Near 0, the peer has levelled off."""
    curves = [timing["validation"] for timing in timings if "validation" in timing]
    return f"{fmean(max(curve) - max(curve[: len(curve) * 4 // 5]) for curve in curves):+.3f}" if curves else ""


def weigh_checkpoints(options, truth, peers):
    """The peer keeps its last weights beside its best, so its runs show what choosing on validation data gives."""
    print("\n| Run | Best checkpoint: mAP50 | Seed SD | Last checkpoint: mAP50 | Seed SD |\n|---|--:|--:|--:|--:|")
    for peer in peers:
        seeds = range(options.seeds)
        for seed in seeds:
            save_peer_weights(peer.model, truth, peer.locate(options, seed), options.size, checkpoint="last")
        cells = []
        for weights in ("weights", "last"):
            files = [peer.predict(options, seed, weights) for seed in seeds]
            scores = [seatrial.score(truth, file, split="test", repeats=False).map50 for file in files]
            cells += [f"{fmean(scores):.3f}", f"{stdev(scores):.3f}"]
        print(f"| {peer} | {' | '.join(cells)} |")


def draw(points, file):
    chart = alt.Chart(alt.Data(values=points), width=420, height=260).mark_point(filled=True, size=60)
    x = alt.X("seconds:Q", title="CPU seconds")
    chart.encode(x, alt.Y("map50:Q", title="Test mAP50"), alt.Color("name:N", title=None)).configure_legend(
        labelLimit=0
    ).save(file)


def main(options):
    lengths = {"yolo11n": options.scratch_epochs, "yolov5n": options.coco and options.coco_epochs}
    peers = [Contender(model, epochs) for model, epochs in lengths.items() if epochs]
    ours = [Contender(DEFAULT, updates) for updates in options.updates]
    seeds = range(options.seeds)
    timings = {each: [each.train(options, seed) for seed in seeds] for each in (*peers, *ours)}
    seconds = {each: fmean(timing["seconds"] for timing in timings[each]) for each in timings}
    files = {each: [each.predict(options, seed) for seed in seeds] for each in timings}

    truth = seatrial.load(options.data)
    models = {}
    gap_rows = []
    for peer in peers:
        for default in ours:
            entries = {str(each): files[each] for each in (default, peer)}
            comparison = seatrial.compare(truth, entries, metric="map50", split="test", repeats=False)
            models |= comparison.models
            [pair] = comparison.pairs
            interval = "none" if pair.low is None else f"{pair.low:+.3f} to {pair.high:+.3f}"
            ratio = seconds[default] / seconds[peer]
            gap_rows.append(
                f"| {default} | {peer} | {ratio:.2f} | {pair.difference:+.3f} | {interval} | {pair.verdict} |"
            )

    print("| Run | CPU seconds | Test mAP50 of each seed | Mean | Late gain on validation |\n|---|--:|---|--:|--:|")
    points = []
    for each, runs in timings.items():
        model = models[str(each)]
        scores = ", ".join(f"{score:.3f}" for score in model.scores)
        print(f"| {each} | {seconds[each]:.0f} | {scores} | {model.mean:.3f} | {measure_late_gain(runs)} |")
        for timing, score in zip(runs, model.scores, strict=True):
            points.append({"name": str(each), "seconds": timing["seconds"], "map50": score})
    print("\n| Ours | Peer | Share of its time | Gap in mAP50 | 95% interval | Verdict |\n|---|---|--:|--:|--:|---|")
    print("\n".join(gap_rows))
    if options.seeds > 1:
        weigh_checkpoints(options, truth, peers)
    draw(points, options.work / "accuracy.svg")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).absolute())
    parser.add_argument("--work", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--updates", type=int, nargs="+", required=True)
    parser.add_argument("--scratch-epochs", type=int, default=100, help="0 leaves this peer out")
    parser.add_argument("--coco", type=Path, help="YOLOv5's own yolov5n.pt")
    parser.add_argument("--coco-epochs", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    os.environ["OMP_NUM_THREADS"] = "1"
    main(arguments)
