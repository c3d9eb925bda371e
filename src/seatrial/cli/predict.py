from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import seatrial
from seatrial.cli.options import Device, Json, Split
from seatrial.cli.printing import print_json, print_lines
from seatrial.messages import count


def command(
    weights: Annotated[Path, Argument(help="A run's folder or its weights file.")],
    images: Annotated[Path, Argument(help="An image, a folder, a data.yaml or an annotation file.")],
    out: Annotated[Path, Option(metavar="FILE.json", help="Where to write COCO results.")],
    split: Split = None,
    confidence: Annotated[float | None, Option(min=0, max=1, help="The least score to keep. By default 0.001.")] = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Find objects in images."""
    result = seatrial.predict(weights, images, out, split=split, confidence=confidence, device=device)
    if as_json:
        return print_json(result)
    print_lines([f"Wrote {count(result.detections, 'detection')} in {count(result.images, 'image')} to {result.out}"])
