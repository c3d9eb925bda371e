"""Defects that show only once the boxes are read."""

import numpy as np

from seatrial.data.dataset import Dataset, Defect
from seatrial.geometry.boxes import xywh_to_xyxy

_SLACK = 0.25
"""Pixels by which rounding alone can push a box out of the frame."""


def label_defects(dataset: Dataset) -> list[Defect]:
    images, boxes = dataset.images, dataset.boxes
    sizes, corners = images.size[boxes.image], xywh_to_xyxy(boxes.xywh)
    identity = np.column_stack([boxes.image, boxes.label, boxes.xywh.round(2)])
    _, first, same_as = np.unique(identity, axis=0, return_index=True, return_inverse=True)
    original = first[same_as.ravel()]
    outside = (corners[:, :2] < -_SLACK).any(1) | ((corners[:, 2:] > sizes + _SLACK) & (sizes > 0)).any(1)
    problems = {
        "degenerate box: {w:.3g} x {h:.3g} px has a side under a pixel.": boxes.xywh[:, 2:].min(1, initial=1) < 1,
        "repeated box: the same as number {first}.": original != np.arange(len(boxes)),
        "out-of-frame box: it reaches past the edge of the image.": outside,
    }
    defects = [
        Defect(
            str(images.label_file[boxes.image[row]]),
            int(boxes.line[row]),
            problem.format(w=boxes.xywh[row, 2], h=boxes.xywh[row, 3], first=boxes.line[original[row]]),
        )
        for problem, mask in problems.items()
        for row in np.flatnonzero(mask)
    ]
    some_at_hand = any(images.file)
    for path, file, label_file in zip(images.path, images.file, images.label_file, strict=True):
        if label_file is None:
            defects.append(Defect(str(file or path), None, "image without a label file. It counts as empty."))
        elif file is None and some_at_hand:
            defects.append(Defect(str(label_file), None, f"labels without an image: {path} is missing."))
    return defects
