"""Options that several commands share."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from seatrial.messages import InputError

Data = Annotated[Path, Argument(help="A data.yaml, a folder or an annotation file.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]
Split = Annotated[str | None, Option(metavar="NAME", help="train, val or test.")]
Seed = Annotated[int, Option(help="The random seed.")]
Group = Annotated[str | None, Option(metavar="REGEX", help="Its first capture in an image's path names the group.")]
GroupBy = Annotated[str | None, Option(metavar="FIELD", help="The field of COCO image records that names the group.")]
CategoryShift = Annotated[int | None, Option(help="Add this to the predictions' category ids.")]
Html = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page that opens offline.")]
Code = Annotated[Path | None, Option(metavar="FILE.py", help="Your own models and changes.")]
Weights = Annotated[Path, Argument(help="The folder of a run or a study, or a weights file.", show_default=False)]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any [train] key.")]
Video = Annotated[Path, Argument(help="A video, or a folder of its frames.", show_default=False)]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16"], Option(help="auto is bfloat16 where the hardware has it.")
]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. By default a GPU if there is one.")]


def listed(values: list[str] | str | None) -> list[str]:
    """The items of options that may be repeated, or hold a list with commas."""
    return [
        item.strip() for value in ([values] if isinstance(values, str) else values or []) for item in value.split(",")
    ]


def assignments(values: list[str] | None, form: str) -> dict[str, list[str]]:
    """NAME=VALUE words. A word without a name belongs to the one before it, as when a shell expands a glob."""
    found: dict[str, list[str]] = {}
    name = None
    for word in values or []:
        before, sign, after = word.partition("=")
        if sign and before and not Path(word).exists():
            name, word = before.strip(), after
        if name is None:
            raise InputError(f"Expected {form}, not {word!r}.")
        found.setdefault(name, []).append(word)
    return found


def last_of(settings: list[str] | None) -> dict[str, Any]:
    return {key: values[-1] for key, values in assignments(settings, "--set KEY=VALUE").items()}


def width_and_height(text: str | None, option: str) -> tuple[int, int] | None:
    size = re.fullmatch(r"([1-9]\d{0,5})(?:\s*[xX,]\s*([1-9]\d{0,5}))?", text) if text else None
    if text and not size:
        raise InputError(f"{option} takes a width and a height such as 640x480, not {text!r}.")
    return (int(size[1]), int(size[2] or size[1])) if size else None


def loading(
    names: Annotated[str | None, Option(metavar="A,B", help="Class names, in the order of their ids.")] = None,
    merge: Annotated[list[str] | None, Option(metavar="NEW=A,B", help="Make one class of several.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="A,B", help="Drop these classes' boxes.")] = None,
    images: Annotated[Path | None, Option(help="The folder of pictures, if not by the annotations.")] = None,
    image_size: Annotated[str | None, Option(metavar="WxH", help="For YOLO labels without pictures.")] = None,
    angles: Annotated[
        str | None, Option(metavar="UNIT-WAY", help="Such as degrees-clockwise, if the file does not say.")
    ] = None,
    confidence_column: Annotated[Literal["second", "last"] | None, Option(help="In YOLO predictions.")] = None,
) -> dict[str, Any]:
    return {
        "names": listed(names),
        "merge": {name: listed(members) for name, members in assignments(merge, "--merge NEW=A,B").items()},
        "ignore": listed(ignore),
        "images": images,
        "angles": angles,
        "confidence_column": confidence_column,
        "image_size": width_and_height(image_size, "--image-size"),
    }


def scoring(
    split: Split = None,
    confidence: Annotated[float, Option(help="The least score that precision and recall count.")] = 0.25,
    iou: Annotated[float, Option(help="The overlap that precision and recall ask for.")] = 0.5,
    max_detections: Annotated[int | None, Option(help="For each class and image. 100, or more if needed.")] = None,
    category_shift: CategoryShift = None,
    task: Annotated[
        Literal["boxes", "oriented", "masks", "tracks"] | None, Option(help="By default, as the files suggest.")
    ] = None,
    overlap: Annotated[Literal["rotated", "probiou"] | None, Option(help="What matches oriented boxes.")] = None,
    colours: Annotated[list[str] | None, Option(metavar="NAME=R,G,B", help="A class of coloured masks.")] = None,
) -> dict[str, Any]:
    return locals() | {"colours": {name: own[-1] for name, own in assignments(colours, "--colours NAME=R,G,B").items()}}


def machine(
    device: Device = None,
    compile: Annotated[bool | None, Option(help="By default, when the work is long enough to repay it.")] = None,
    memory: Annotated[float | None, Option(metavar="GB", min=0, help="For decoded images; the rest stream.")] = None,
    threads: Annotated[int | None, Option(min=1, help="For each run. By default the cores are shared out.")] = None,
) -> dict[str, Any]:
    return locals()


def viewing(
    flip: Annotated[bool | None, Option(help="Look at the mirror image too, and merge the two.")] = None,
    tile: Annotated[int | None, Option(metavar="PX", help="Look at overlapping tiles. 0 is whole pictures.")] = None,
    tile_overlap: Annotated[float | None, Option(help="The share that tiles overlap. By default 0.2.")] = None,
    device: Device = None,
    precision: Precision = "auto",
    code: Code = None,
) -> dict[str, Any]:
    return locals()


def camera(
    log: Annotated[Path | None, Option(help="An attitude or gyro log, as CSV or NMEA.")] = None,
    fov: Annotated[float | None, Option(metavar="DEGREES", help="The field of view, left to right.")] = None,
    mount: Annotated[str, Option(metavar="YAW,PITCH,ROLL", help="The camera's angles to the log's axes.")] = "0,0,0",
    offset: Annotated[
        float | None, Option(metavar="SECONDS", help="The first frame's time from the log's start.")
    ] = None,
    log_unit: Annotated[Literal["degrees", "radians"] | None, Option(help="If the log does not say.")] = None,
    sources: Annotated[str | None, Option(metavar="A,B", help="Use only these of log, horizon and features.")] = None,
    fps: Annotated[float | None, Option(help="Of a folder of frames. By default 10.")] = None,
) -> dict[str, Any]:
    return locals() | {"mount": listed(mount), "sources": listed(sources) or None}


_BUNDLES: dict[str, Any] = {bundle.__name__: bundle for bundle in (loading, scoring, machine, viewing, camera)}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter named after one of the bundles above stands for that bundle's options, and gets its result."""
    own = inspect.signature(command).parameters
    bundles = {name: inspect.signature(_BUNDLES[name]).parameters for name in own if name in _BUNDLES}

    @wraps(command)
    def expanded(**values: Any) -> None:
        filled = {name: _BUNDLES[name](**{key: values.pop(key) for key in keys}) for name, keys in bundles.items()}
        command(**values, **filled)

    parameters = [p for name, p in own.items() if name not in bundles] + [
        p for b in bundles.values() for p in b.values()
    ]
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
    expanded.__dict__["__signature__"] = signature
    expanded.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
    return expanded
