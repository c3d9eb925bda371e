"""Upright boxes. `xywh` is left, top, width, height; `xyxy` is two corners; `cxcywh` is centre and size."""

import numpy as np


def xywh_to_xyxy(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], -1)


def xyxy_to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], boxes[..., 2:] - boxes[..., :2]], -1)


def cxcywh_to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., 2:]], -1)


def xywh_to_cxcywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2] + boxes[..., 2:] / 2, boxes[..., 2:]], -1)


def areas(boxes_xywh: np.ndarray) -> np.ndarray:
    return boxes_xywh[..., 2] * boxes_xywh[..., 3]
