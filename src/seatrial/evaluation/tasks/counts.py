"""What masks and tracks share: their metrics follow from counts for each image or sequence."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from seatrial.evaluation.comparability import find_distinct
from seatrial.evaluation.comparison import ScoredEntry
from seatrial.evaluation.request import Request
from seatrial.evaluation.tasks.task import require_path
from seatrial.metrics.masks import MaskCounts
from seatrial.metrics.tracks import TrackCounts
from seatrial.splits.groups import Groups, groups_of
from seatrial.splits.named_groups import name_by_pattern

BOX_OPTIONS = (
    "split",
    "group_by",
    "join",
    "separate",
    "validation",
    "rules",
    "details",
    "confidence",
    "max_detections",
    "overlap",
    "precision_floor",
    "false_alarm_ceiling",
    "by",
    "score_scale",
    "score_floor",
)


def list_run_paths(request: Request) -> dict[str, list[Path]]:
    return {name: list(map(require_path, files.test)) for name, files in request.entries.items()}


def group_units(units: Sequence[str], request: Request) -> Groups:
    return groups_of(name_by_pattern(units, request.grouping.group), np.arange(len(units)))


def make_entries[Counts: (MaskCounts, TrackCounts)](
    paths: Mapping[str, Sequence[Path]],
    counts: Mapping[Path, Counts],
    score: Callable[[Counts, np.ndarray], np.ndarray],
) -> dict[str, ScoredEntry]:
    entries = {}
    for name, run_paths in paths.items():
        keys = [b"".join(column.tobytes() for column in counts[path]) for path in run_paths]
        distinct = find_distinct(name, list(map(str, run_paths)), keys)
        entries[name] = ScoredEntry([partial(score, counts[run_paths[place]]) for place in distinct])
    return entries
