"""A review of the labels as sentences, a table and a CSV file."""

from collections import Counter
from pathlib import Path

from seatrial.data.formats.csv_cells import csv_writer
from seatrial.messages import name_class, pluralise
from seatrial.reporting.tables import Table, number
from seatrial.reviewing.findings import Doubt, LabelReview

_STRONG = 0.5
_BOX_COLUMNS = ("x", "y", "width", "height")


def describe_doubts(review: LabelReview) -> str:
    if not review.twinned_images and not review.judged_images:
        return "No label could be checked. Give predictions too, or review a study's folder."
    if not review.doubts:
        return "None of the labels that could be checked is in doubt."
    strong = sum(doubt.doubt >= _STRONG for doubt in review.doubts)
    kinds = Counter(doubt.kind for doubt in review.doubts)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    return f"{pluralise(strong, 'doubt')} of {_STRONG} or more, among {len(review.doubts):,} in all ({counts})."


def describe_basis(review: LabelReview) -> str:
    return (
        f"Of {pluralise(review.images, 'image')}, {review.twinned_images:,} could be checked against a repeat, and "
        f"{review.judged_images:,} against a model that did not train on them. No label was changed."
    )


def describe_problem(doubt: Doubt) -> str:
    if doubt.kind == "missing":
        return f"{name_class(doubt.suggested_label)} missing"
    if doubt.kind == "wrong class":
        return f"{name_class(doubt.label)} may be {name_class(doubt.suggested_label)}"
    return f"{name_class(doubt.label)} badly placed"


def describe_evidence(doubt: Doubt) -> str:
    witnesses = [pluralise(doubt.runs, "run")] if doubt.runs else []
    if doubt.twins:
        witnesses.append(doubt.twins[0] if len(doubt.twins) == 1 else pluralise(len(doubt.twins), "repeat"))
    return " and ".join(witnesses)


def doubt_table(review: LabelReview, rows: int) -> Table:
    cells = [
        [doubt.image, describe_problem(doubt), number(doubt.doubt, ".2f"), describe_evidence(doubt)]
        for doubt in review.doubts[:rows]
    ]
    return Table("The strongest doubts", ["Image", "Problem", "Doubt", "According to"], cells)


def write_doubts(path: Path, review: LabelReview) -> None:
    label_columns = ["label", *_BOX_COLUMNS]
    suggestion_columns = [f"suggested_{name}" for name in label_columns]
    with csv_writer(path) as write_row:
        write_row(
            ["image", "split", "kind", "doubt", "file", "line", *label_columns, *suggestion_columns, "runs", "twins"]
        )
        for doubt in review.doubts:
            place = [doubt.image, doubt.split, doubt.kind, doubt.doubt, doubt.file, doubt.line]
            label = [doubt.label, *doubt.xywh] if doubt.xywh else [None] * len(label_columns)
            suggestion = [doubt.suggested_label, *doubt.suggested_xywh]
            write_row([*place, *label, *suggestion, doubt.runs, "; ".join(doubt.twins)])
