"""Predict from files to boxes beside Ultralytics, with the same weights.

    python benchmarks/prediction.py RUN DATA [--size 640]

RUN is a YOLO run trained on DATA. Speed is timed on the test images enlarged to --size, at a score of 0.25, with the
model loaded and warm: the best of three rounds, and for the peer the best of batches of 1 and 8. mAP is that of the
test images at the size of training, down to a score of 0.001.
"""

import argparse
import logging
import os
import tempfile
import timeit
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch
from isolation import alone, peak_megabytes
from PIL import Image

import seatrial
from seatrial.data.detections import Detections
from seatrial.geometry.boxes import xyxy_to_xywh
from seatrial.metrics.matching import MatchConfig, match
from seatrial.metrics.measures import rare_classes
from seatrial.metrics.scores import summarise
from seatrial.models.weights import load_weights, save_weights
from seatrial.threads import count_cores

IMAGES = 48


def time_best(work, rounds):
    """The fewest seconds of so many rounds and a warm-up."""
    return min(timeit.repeat(work, setup="gc.enable()", number=1, repeat=rounds + 1))


def time_tiled(weights, image, out, size):
    seconds = seatrial.predict(weights, image, out, tile=size).seconds
    return seconds, peak_megabytes()


def make_peer(network, meta, work):
    os.environ.update(YOLO_OFFLINE="true", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(work))
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    peer = YOLO(f"{meta.model}.yaml")
    peer.model = DetectionModel(f"{meta.model}.yaml", nc=len(meta.classes), verbose=False)
    peer.model.load_state_dict(network.state_dict())
    return peer


def compare_accuracy(model, peer, test):
    def score(by_image):
        return summarise(match(test, Detections.joined(by_image), MatchConfig()), rare_classes(test)).map

    ours = [detections for _, detections in model.stream(test.pictures())]
    theirs = []
    for row, result in enumerate(peer.predict(test.pictures(), imgsz=model.meta.size, conf=0.001, stream=True)):
        boxes = result.boxes.cpu().numpy()
        theirs.append(Detections.of([row] * len(boxes), boxes.cls, xyxy_to_xywh(boxes.xyxy), boxes.conf))
    print(f"mAP50:95 on {len(test.images):,} images: seatrial {score(ours):.4f}, Ultralytics {score(theirs):.4f}\n")


def print_row(case, our_seconds, peer_seconds):
    print(f"| {case} | {1000 * our_seconds:.1f} | {1000 * peer_seconds:.1f} | {peer_seconds / our_seconds:.1f} |")


def compare_speed(weights, peer, folder, size):
    image = folder / "0.jpg"
    torch.set_num_threads(count_cores())
    peer_folder = min(time_best(partial(peer.predict, folder, imgsz=size, batch=batch), 3) for batch in (1, 8))
    peer_image = time_best(partial(peer.predict, image, imgsz=size, batch=1), 20)
    print("| Case | seatrial, ms an image | Ultralytics | Ratio |\n|---|--:|--:|--:|")
    for precision in ("auto", "float32"):
        model = seatrial.load_model(weights, precision=precision)
        our_folder = time_best(partial(seatrial.predict, model, folder), 3)
        print_row(f"A folder, {precision}", our_folder / IMAGES, peer_folder / IMAGES)
        print_row(f"One image, {precision}", time_best(partial(seatrial.predict, model, image), 20), peer_image)


def measure_waterfall(weights, image, work, size):
    strip = np.tile(np.asarray(Image.open(image).convert("L")), (50_000 // size + 1, 2000 // size + 1))
    Image.fromarray(strip[:50_000, :2000]).save(work / "waterfall.png", compress_level=1)
    for name, file in (("One tile", image), ("A waterfall of 2,000 x 50,000 px", work / "waterfall.png")):
        seconds, peak = alone(time_tiled, weights, file, work / "found.json", size)
        print(f"\n{name}, from a cold start: {seconds:.1f} s, peak {peak:,.0f} MB.")


def main(work, options):
    truth = seatrial.load(options.data)
    test = truth.take(truth.in_split("test"))
    network, meta = load_weights(options.run / "weights.safetensors", torch.device("cpu"))
    peer = make_peer(network, meta, work)
    compare_accuracy(seatrial.load_model(options.run), peer, test)

    folder = work / "images"
    folder.mkdir()
    for number, file in enumerate(np.resize(test.pictures(), IMAGES)):
        Image.open(file).resize((options.size, options.size)).save(folder / f"{number}.jpg")
    weights = work / "weights.safetensors"
    save_weights(weights, network.state_dict(), msgspec.structs.replace(meta, size=options.size))
    compare_speed(weights, peer, folder, options.size)
    measure_waterfall(weights, folder / "0.jpg", work, options.size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=640)
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
