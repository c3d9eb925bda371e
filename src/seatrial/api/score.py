from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import msgspec
import numpy as np

from seatrial.api.html import html_target, write_page
from seatrial.api.tasks import BoxTask, Source, Task, box_task, path_of, recognised
from seatrial.data.align import choose_split, splits_covered
from seatrial.data.detections import Detections
from seatrial.data.loading import Data, LoadOptions
from seatrial.files import PathLike
from seatrial.messages import InputError, collected_notes, note
from seatrial.metrics.matching import MatchTable, Rules, match
from seatrial.metrics.measures import rare_classes
from seatrial.metrics.oriented import pair_overlaps
from seatrial.metrics.scores import summarise
from seatrial.stats.details import BoxScore, details_of
from seatrial.stats.operating_points import PRECISION_FLOOR
from seatrial.stats.resampling import Design

if TYPE_CHECKING:
    from seatrial.data.mask_classes import Colour


def _validation(
    boxes: BoxTask, given: Source | None, found: Detections, rows: np.ndarray, rules: Rules
) -> MatchTable | None:
    """Matches on the val split: of the predictions given for it, or of the scored ones if they cover it too."""
    truth = boxes.truth
    if given is not None:
        source, found = boxes.aligned(given, "val")
        choose_split(truth, [(source, found)], "val")
    elif "val" not in splits_covered(found, truth) or truth.images.split[rows][0] != "test":
        note("The thresholds are chosen on the images that are scored, which flatters them. Use --validation.")
        return None
    return match(truth.take(truth.in_split("val")), found.on_images(truth.in_split("val")), rules)


def score(
    truth: Data,
    predictions: Source,
    *,
    split: str | None = None,
    task: Task | None = None,
    rules: Literal["coco", "ultralytics"] = "coco",
    confidence: float = Rules.confidence,
    iou: float = Rules.iou,
    max_detections: int | None = None,
    overlap: Literal["rotated", "probiou"] | None = None,
    category_shift: int | None = None,
    colours: "Mapping[str, Colour] | None" = None,
    details: bool = False,
    validation: Source | None = None,
    precision_floor: float = PRECISION_FLOOR,
    group: str | None = None,
    group_by: str | None = None,
    html: PathLike | None = None,
    **options: Unpack[LoadOptions],
) -> Any:
    """Score one set of predictions, in original pixels.

    Returns a `BoxScore`, a `MaskScore`, a `TrackScore` or an `UltralyticsScore`, as the task and rules decide.
    `details` adds curves, operating points and kinds of error to the scores of boxes.
    """
    if rules not in ("coco", "ultralytics") or not 0 <= precision_floor <= 1:
        raise InputError("--rules is `coco` or `ultralytics`, and --precision-floor is from 0 to 1.")
    kind, settled = recognised(task, truth, predictions), Rules(confidence, iou, max_detections)
    target = html_target(html)

    def shown(result: Any) -> Any:
        write_page(target, "score_page", result)
        return result

    with collected_notes() as notes:
        if kind in ("masks", "tracks") and (split or details or validation or rules != "coco"):
            raise InputError(f"--split, --rules, --details and --validation are for boxes, and these are {kind}.")
        if kind == "masks":
            from seatrial.metrics.masks import count_masks, mask_score

            _, classes, [counts] = count_masks(path_of(truth), [path_of(predictions)], colours, options)
            return shown(mask_score(counts, classes, notes))
        if kind == "tracks":
            from seatrial.data.formats.mot import read_footage
            from seatrial.metrics.tracks import count_run, track_score

            footage = read_footage(path_of(truth))
            return shown(track_score(count_run(footage, path_of(predictions), iou), list(footage), notes))

        sources = [predictions] if validation is None else [predictions, validation]
        boxes = box_task(truth, sources, kind, overlap, category_shift, options)
        dataset, (source, everywhere) = boxes.truth, boxes.aligned(predictions, split)
        rows = choose_split(dataset, [(source, everywhere)], split)
        part, found = dataset.take(rows), everywhere.on_images(rows)
        if rules == "ultralytics":
            from seatrial.metrics.ultralytics_rules import ultralytics_score

            return shown(ultralytics_score(part, found, "upright" if boxes.overlap == "upright" else "probiou", notes))
        table = match(part, found, replace(settled, overlap=boxes.overlap))
        result = BoxScore(**msgspec.structs.asdict(summarise(table, rare_classes(dataset))))
        result.notes = notes
        if boxes.overlap != "upright":
            result.overlaps = pair_overlaps(table, found)
        if details or validation is not None or target:
            from seatrial.auditing.groups import find_groups

            chosen_on = _validation(boxes, validation, everywhere, rows, table.rules)
            design = Design.of(find_groups(part, group, group_by).number)
            result.details = details_of(table, found, chosen_on, precision_floor, design)
        return shown(result)
