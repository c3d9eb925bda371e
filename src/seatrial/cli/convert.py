from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import seatrial
from seatrial.cli.options import CategoryShift, Data, Json, Split
from seatrial.cli.printing import print_json, print_lines
from seatrial.messages import count


def command(
    data: Data,
    out: Annotated[Path, Option(help="A new .json file, .csv file or folder.")],
    loading: dict,
    to: Annotated[Literal["coco", "yolo", "csv"] | None, Option(help="By default, as --out suggests.")] = None,
    predictions: Annotated[Path | None, Option(help="Convert these predictions for DATA, not DATA itself.")] = None,
    split: Split = None,
    category_shift: CategoryShift = None,
    as_json: Json = False,
) -> None:
    """Write labels or predictions as COCO, YOLO or CSV."""
    result = seatrial.convert(
        data, out, to=to, predictions=predictions, split=split, category_shift=category_shift, **loading
    )
    if as_json:
        return print_json(result)
    print_lines([f"Wrote {count(result.boxes, 'box')} in {count(result.images, 'image')} to {result.out}"])
