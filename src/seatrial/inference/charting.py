"""From each picture's contacts to the survey's: their positions, their numbers, and what a sheet shows of them."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from seatrial.data.detections import Detections
from seatrial.data.formats.csv_cells import csv_writer
from seatrial.files import write
from seatrial.geo.contacts import DEGREE_DIGITS, Chart, Contact, ContactList, Thumbnail
from seatrial.geo.locating import LocatorFinder
from seatrial.geo.locator import Locator
from seatrial.geo.map_files import ENCODERS
from seatrial.geo.photographs import PhotoLocator
from seatrial.geo.rasters import open_raster
from seatrial.geo.shared_ground import Photo
from seatrial.geo.sightings import Sighting, place_boxes
from seatrial.geometry.boxes import xywh_to_xyxy
from seatrial.imaging.drawing import list_outlines
from seatrial.imaging.images import SUFFIXES, read_picture
from seatrial.inference.predicting import Model
from seatrial.inference.sources import NamedPicture, PictureSource
from seatrial.inference.windows import is_read_by_window
from seatrial.messages import note, pluralise
from seatrial.options.geo import ContactOptions

CONTACT_SUFFIXES = (".csv", *ENCODERS)

_COLUMNS = ("image", "seconds", "class", "xmin", "ymin", "xmax", "ymax", "score")
_PLACE_COLUMNS = ("contact", "latitude", "longitude", "length_m", "width_m")
_ORIENTED_COLUMNS = ("heading_deg", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
_MAX_THUMBNAILS = 2000
_THUMBNAIL_SIDE = 256
_CONTEXT = 2.5
"""A thumbnail shows so many times its box's longer side."""
_MIN_CROP_SIDE = 96

Crop = Callable[[np.ndarray], Image.Image]
"""From the corners of a window to its pixels, which may come shrunk."""


@contextmanager
def _open_for_crops(named: NamedPicture, model: Model) -> Iterator[tuple[Crop, tuple[int, int]]]:
    """Yield a way to crop the picture, and its size."""
    picture = named.picture
    if isinstance(picture, Path) and is_read_by_window(picture, model.meta):
        with open_raster(picture, model.meta.white) as raster:
            yield (lambda window: Image.fromarray(raster.read(window, _THUMBNAIL_SIDE).pixels)), raster.size
        return
    image = read_picture(picture, model.meta.white) if isinstance(picture, Path) else Image.fromarray(picture)
    yield (lambda window: image.crop(tuple(window.tolist()))), image.size


def _cut_thumbnail(crop: Crop, picture_size: tuple[int, int], outline: np.ndarray) -> Thumbnail:
    side = max(_CONTEXT * np.ptp(outline, axis=0).max(), _MIN_CROP_SIDE)
    size = np.minimum(round(side), picture_size)
    corner = (outline.mean(0) - size / 2).round().clip(0, picture_size - size).astype(int)
    image = crop(np.concatenate([corner, corner + size]))
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=80)
    return Thumbnail(jpeg.getvalue(), size.tolist(), (outline - corner).round(1).tolist())


class Charter:
    def __init__(
        self,
        model: Model,
        source: PictureSource,
        crs: str | None,
        options: ContactOptions,
        for_map: bool,
        for_sheet: bool,
    ) -> None:
        self._model = model
        pictures = [file for file in source.files if file and file.suffix.lower() in SUFFIXES]
        self._locator_finder = LocatorFinder(pictures or [source.path], crs, options)
        self._ground = self._locator_finder.ground
        self._contacts = ContactList(options.merge_distance, for_map or for_sheet, self._ground.measure_gap)
        self._tracks: dict[str, list[np.ndarray]] = defaultdict(list)
        self._off_the_map = 0
        self._for_map = for_map
        self._for_sheet = for_sheet
        self._pictured: dict[int, Contact] = {}
        self._least_pictured_score = -np.inf

    def _list_sightings(self, named: NamedPicture, contacts: Detections, locator: Locator | None) -> list[Sighting]:
        boxes_xyxy = xywh_to_xyxy(contacts.xywh).round(2).tolist()
        sightings = [
            Sighting(named.name, named.seconds, label, score, box)
            for label, score, box in zip(contacts.label.tolist(), contacts.score.tolist(), boxes_xyxy, strict=True)
        ]
        if locator is None or not sightings:
            return sightings
        outlines = list_outlines(contacts.xywh, contacts.corners)
        places = place_boxes(outlines, locator, oriented=contacts.corners.size > 0)
        self._off_the_map += places.count(None)
        return [
            sighting._replace(place=place, viewpoint=locator.describe(outline.mean(0)))
            for sighting, place, outline in zip(sightings, places, outlines, strict=True)
        ]

    def _drop_weak_thumbnails(self) -> None:
        ranked = sorted(self._pictured.values(), key=lambda contact: -contact.best.score)
        for contact in ranked[_MAX_THUMBNAILS:]:
            contact.thumbnail = None
            del self._pictured[contact.number]
            self._least_pictured_score = max(self._least_pictured_score, contact.best.score)

    def _add_thumbnails(self, named: NamedPicture, detections: Detections, contacts: list[Contact]) -> None:
        """Each contact shows its best sighting. Detections come best first."""
        rows = [
            row
            for row, contact in enumerate(contacts)
            if contact.best is contact.sightings[-1] and contact.best.score > self._least_pictured_score
        ]
        if not rows:
            return
        outlines = list_outlines(detections.xywh, detections.corners)
        with _open_for_crops(named, self._model) as (crop, size):
            for row in rows[:_MAX_THUMBNAILS]:
                contacts[row].thumbnail = _cut_thumbnail(crop, size, outlines[row])
                self._pictured[contacts[row].number] = contacts[row]
        if len(self._pictured) > 2 * _MAX_THUMBNAILS:
            self._drop_weak_thumbnails()

    def add(self, named: NamedPicture, detections: Detections) -> list[Contact]:
        """The contact of each detection, which is its latest sighting."""
        locator = named.locator
        if isinstance(named.picture, Path):
            locator = self._locator_finder.find(named.picture, has_contacts=len(detections) > 0)
            if isinstance(locator, PhotoLocator):
                self._ground.photos[named.name] = Photo(named.picture, locator)
        if locator:
            track = locator.get_track()
            self._tracks[track.name].append(track.positions)
        contacts = self._contacts.add_picture(self._list_sightings(named, detections, locator))
        if self._for_sheet:
            self._add_thumbnails(named, detections, contacts)
        return contacts

    def finish(self) -> Chart:
        """Where no picture has navigation, that is worth a note only if the user asked for a map."""
        self._locator_finder.note_assumptions(self._for_map or bool(self._tracks))
        if self._off_the_map:
            note(
                f"No position is given for {pluralise(self._off_the_map, 'sighting')} near the horizon, "
                "or where a recording has no navigation."
            )
        self._drop_weak_thumbnails()
        contacts = self._contacts.finish()
        return Chart(self._model.classes, contacts, self._contacts.counts_by_label, list(self._tracks.values()))


def _make_row(contact: Contact, classes: list[str]) -> list[object]:
    """Of its latest sighting."""
    sighting = contact.sightings[-1]
    row = [sighting.image, sighting.seconds, classes[sighting.label], *sighting.box_xyxy, f"{sighting.score:.4f}"]
    place = sighting.place
    if place is None:
        return [*row, contact.number, None, None, None, None]
    degrees = [f"{value:.{DEGREE_DIGITS}f}" for value in (place.latitude, place.longitude)]
    return [*row, contact.number, *degrees, place.length_m, place.width_m]


def is_map_file(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in ENCODERS


@contextmanager
def open_contacts_table(path: Path, charter: Charter, model: Model) -> Iterator[Callable[..., None]]:
    """A CSV file with a row for each sighting."""
    is_oriented = model.meta.task == "oriented"

    def add(named: NamedPicture, detections: Detections) -> None:
        for contact, corners in zip(charter.add(named, detections), detections.corners.round(2).tolist(), strict=True):
            row = _make_row(contact, model.classes)
            if is_oriented:
                place = contact.sightings[-1].place
                row += [place.heading_deg if place else None, *corners]
            write_row(row)

    with csv_writer(path) as write_row:
        write_row([*_COLUMNS, *_PLACE_COLUMNS, *(_ORIENTED_COLUMNS if is_oriented else ())])
        yield add


def write_map_file(path: Path, chart: Chart) -> None:
    write(path, ENCODERS[path.suffix.lower()](chart.contacts, chart.classes))
