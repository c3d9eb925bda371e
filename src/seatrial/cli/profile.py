from typing import Annotated

from typer import Argument, Option

import seatrial
from seatrial.cli.options import Code, Device, Json, Precision
from seatrial.cli.printing import print_json, print_tables


def command(
    model: Annotated[str, Argument(help="A model's name, the folder of a run or a study, or a weights file.")],
    classes: Annotated[int | None, Option(help="For a name. By default 80.")] = None,
    size: Annotated[int | None, Option(metavar="PX", help="By default, that of training.")] = None,
    onnx_threads: Annotated[int | None, Option(help="Also time ONNX Runtime on so many CPU threads.")] = None,
    device: Device = None,
    precision: Precision = "auto",
    code: Code = None,
    as_json: Json = False,
) -> None:
    """Measure a model's size, speed and memory."""
    result = seatrial.profile(
        model, classes=classes, size=size, onnx_threads=onnx_threads, device=device, precision=precision, code=code
    )
    if as_json:
        return print_json(result)
    from seatrial.reporting.tables import fields_table

    print_tables(map(fields_table, filter(None, (result, result.onnx if result.peak_memory_mb else None))))
