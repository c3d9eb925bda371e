"""What to score, and what to ask of a comparison."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from seatrial.options.help import Help
from seatrial.options.text import parse_lists, parse_named_values

CONFIDENCE = 0.25
IOU = 0.5
PRECISION_FLOOR = 0.85
FALSE_ALARM_CEILING = 0.5

Fraction = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(ge=0, le=1e6)]


class ScoringOptions(Struct, frozen=True, kw_only=True):
    split: Annotated[str | None, Help("train, val or test.", "NAME")] = None
    task: Annotated[
        Literal["boxes", "oriented", "masks", "tracks"] | None, Help("By default, as the files suggest.")
    ] = None
    confidence: Annotated[float, Meta(ge=-1e9, le=1e9), Help("The least score that precision and recall count.")] = (
        CONFIDENCE
    )
    iou: Annotated[float, Meta(gt=0, le=1), Help("The overlap that precision and recall ask for.")] = IOU
    max_detections: Annotated[
        Annotated[int, Meta(ge=1)] | None, Help("For each class and image. 100, or more if needed.")
    ] = None
    overlap: Annotated[Literal["rotated", "probiou"] | None, Help("What matches oriented boxes.")] = None
    score_scale: Annotated[
        Annotated[float, Meta(gt=0, le=1e9)] | None,
        Help("Divide scores by this in files where they pass 1. By default percentages are recognised."),
    ] = None
    by: Annotated[
        tuple[str, ...],
        Help("Also score each value of a COCO field, `folder`, a (pattern) or FILE.csv:COLUMN.", "FIELD", list),
    ] = ()
    colours: Annotated[
        dict[str, str | tuple[int, ...]] | None, Help("A class of coloured masks.", "NAME=R,G,B", parse_named_values)
    ] = None


class DetailOptions(Struct, frozen=True, kw_only=True):
    """What `score` gives for boxes."""

    rules: Annotated[Literal["coco", "ultralytics", "ultralytics-8.4.190"], Help("Whose way of working out mAP.")] = (
        "coco"
    )
    details: Annotated[bool, Help("Add curves, thresholds, confusion and kinds of error.")] = False
    precision_floor: Annotated[Fraction, Help("With --details, find the most recall at this precision.")] = (
        PRECISION_FLOOR
    )
    false_alarm_ceiling: Annotated[
        Rate, Help("With --details, find the most recall at so many false alarms an image.")
    ] = FALSE_ALARM_CEILING


class CompareOptions(Struct, frozen=True, kw_only=True):
    metric: Annotated[str | None, Help("A key of `score`, or KEY:CLASS. By default map, miou or hota.")] = None
    baseline: Annotated[str | None, Help("Compare with this model, not all pairs.", "NAME")] = None
    margin: Annotated[float, Meta(ge=0, le=1e9), Help("Smaller differences count as equivalent.")] = 0.01
    score_floor: Annotated[
        Fraction | None, Help("Drop lower scores from every run. By default, the highest cut that a run shows.")
    ] = None
    allow_partial: Annotated[bool, Help("Judge a file that seems cut short as it is.")] = False
    paired: Annotated[tuple[tuple[str, ...], ...], Help("Models whose runs share weights.", "A,B", parse_lists)] = ()
    looks: Annotated[int, Meta(ge=1), Help("How often you have compared these models, this time included.")] = 1
    resamples: Annotated[int, Meta(ge=20, le=1_000_000), Help("Bootstrap resamples.")] = 2000
    seed: Annotated[int, Meta(ge=0), Help("The random seed.")] = 0


class GateOptions(Struct, frozen=True, kw_only=True):
    require: Annotated[
        Literal["better", "not-worse"] | None,
        Help("Exit with 1 unless the first model, or each against the baseline, is shown to be this."),
    ] = None
