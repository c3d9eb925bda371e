from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import seatrial
from seatrial.cli.arguments import Json, Split, Weights
from seatrial.cli.flags import with_flags
from seatrial.cli.printing import print_json, print_lines
from seatrial.messages import name_class, pluralise
from seatrial.options.geo import ContactOptions, SurveyOptions
from seatrial.options.inference import ModelOptions
from seatrial.options.outputs import OutputOptions


@with_flags(ModelOptions, SurveyOptions, ContactOptions, OutputOptions)
def command(
    weights: Weights,
    images: Annotated[Path, Argument(help="An image, a GeoTIFF, an XTF recording, a folder, a video or a data set.")],
    out: Annotated[Path | None, Option(metavar="FILE.json", help="COCO results, for scoring.")] = None,
    contacts: Annotated[
        Path | None, Option(metavar="FILE", help="The contacts, as .csv, .geojson, .kml or .gpx.")
    ] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE.html", help="A page with a picture of each contact.")] = None,
    counts: Annotated[Path | None, Option(metavar="FILE.csv", help="Each picture's contacts by class.")] = None,
    draw: Annotated[Path | None, Option(help="A new folder, or for a video a new video, with the boxes.")] = None,
    labels: Annotated[Path | None, Option(help="A new folder of YOLO labels, to correct in a labelling tool.")] = None,
    split: Split = None,
    confidence: Annotated[float | None, Option(min=0, max=1, help="The least score to keep, in every output.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find objects in images, mosaics, sonar recordings or a video."""
    outputs = {"out": out, "contacts": contacts, "sheet": sheet, "counts": counts, "draw": draw, "labels": labels}
    result = seatrial.predict(weights, images, split=split, confidence=confidence, **outputs, **options)
    if as_json:
        return print_json(result)
    found = [f"{name_class(name)} ({count:,})" for name, count in result.contacts.items() if count]
    summary = ", ".join(found) or "nothing"
    print_lines([f"In {pluralise(result.images, 'image')}, at a score of {result.threshold:.3g} or more: {summary}."])
    if result.objects and result.positioned:
        objects = pluralise(sum(result.objects.values()), "object")
        print_lines([f"With repeated sightings joined: {objects}, {result.positioned:,} with a position."])
    print_lines(f"Could not read {file}" for file in result.unreadable)
    print_lines(f"Wrote {path}" for path in outputs.values() if path)
