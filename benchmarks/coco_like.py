"""COCO files of a chosen size, with numbers as long as detectors really write them."""

import msgspec
import numpy as np
import simulation


def write_files(folder, images, classes=80, boxes=7.3, detections=100, runs=1, digits=3):
    """Returns the truth's path and each run's. `digits` of None keeps full float32 precision, as MMDetection does."""
    rng = np.random.default_rng([images, classes])
    shares = 1 / np.arange(1, classes + 1)
    scene = simulation.survey(rng, simulation.blank_images(images), shares / shares.sum(), boxes)
    true = scene.truth.boxes
    columns = zip(true.image.tolist(), true.label.tolist(), true.xywh.round(2).tolist(), strict=True)
    truth = {
        "info": {},
        "images": [{"id": i, "file_name": f"{i:012}.jpg", "width": 1000, "height": 1000} for i in range(images)],
        "categories": [{"id": k + 1, "name": f"class{k}"} for k in range(classes)],
        "annotations": [
            {"id": n + 1, "image_id": i, "category_id": k + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            for n, (i, k, box) in enumerate(columns)
        ],
    }
    (folder / "truth.json").write_bytes(msgspec.json.encode(truth))
    scene.clutter[:] = -(0.25**2) / 2
    for run, found in enumerate(
        simulation.runs(rng, scene, runs, seed_sd=0.01, false_alarms=detections - 0.95 * boxes)
    ):
        found = found.take(np.lexsort((-found.score, found.image)))
        xywh, score = found.xywh.astype(np.float32).astype(float), found.score.astype(np.float32).astype(float)
        if digits:
            xywh, score = xywh.round(digits), score.round(digits + 2)
        columns = zip(found.image.tolist(), found.label.tolist(), xywh.tolist(), score.tolist(), strict=True)
        records = [{"image_id": i, "category_id": k + 1, "bbox": box, "score": s} for i, k, box, s in columns]
        (folder / f"run{run}.json").write_bytes(msgspec.json.encode(records))
    return folder / "truth.json", [folder / f"run{run}.json" for run in range(runs)]
