from pathlib import Path
from typing import Annotated

from typer import Option

import seatrial
from seatrial.cli.options import Code, Json, Weights, width_and_height
from seatrial.cli.printing import print_json, print_lines


def command(
    weights: Weights,
    out: Annotated[Path | None, Option(metavar="FILE.onnx", help="By default, beside the weights.")] = None,
    shape: Annotated[str | None, Option(metavar="WxH", help="The input, if not a square, such as 640x384.")] = None,
    code: Code = None,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX, checked against PyTorch."""
    result = seatrial.export(weights, out, shape=width_and_height(shape, "--shape"), code=code)
    if as_json:
        return print_json(result)
    print_lines([f"Wrote {result.out} ({result.megabytes:.1f} MB). It is within {result.difference:.1g} of PyTorch."])
