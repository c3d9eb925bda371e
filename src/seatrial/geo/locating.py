"""Finding what each picture file knows of its place, and telling the user what was assumed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seatrial.extras import has
from seatrial.geo.drone_tags import NO_FIX, NoNavigationError, read_shot
from seatrial.geo.locator import Locator
from seatrial.geo.photographs import PhotoLocator
from seatrial.geo.rasters import locate_raster
from seatrial.geo.shared_ground import Photo, SharedGround
from seatrial.geo.swath import SwathLocator, read_frame_navigation
from seatrial.geo.turning import tell_if_turned
from seatrial.imaging.images import UnreadableImageError
from seatrial.messages import note, option, pluralise
from seatrial.options.geo import ContactOptions

_NO_EXTRA = "positions need the `geo` extra"
_NEIGHBOURS = (-1, 1, -2, 2)


class LocatorFinder:
    def __init__(self, files: Sequence[Path], crs: str | None, options: ContactOptions) -> None:
        """`files` are all the pictures, in the order in which they were taken."""
        self._files = files
        self._rows = {file: row for row, file in enumerate(files)}
        self._has_extra = has("geo")
        self._crs = crs
        self._options = options
        self.ground = SharedGround()
        self._heights: list[float] = []
        self._turned: list[Path] = []
        self._unchecked: list[Path] = []
        self._unplaced_by_cause: dict[str, list[Path]] = defaultdict(list)

    def _read_photo(self, file: Path) -> Photo:
        return Photo(file, PhotoLocator(read_shot(file, self._options), flight=str(file.parent)))

    def _is_turned(self, photo: Photo) -> bool | None:
        for step in _NEIGHBOURS:
            row = self._rows[photo.file] + step
            if not 0 <= row < len(self._files):
                continue
            try:
                neighbour = self._read_photo(self._files[row])
            except (NoNavigationError, UnreadableImageError):
                continue
            is_turned = tell_if_turned(photo, neighbour, self.ground)
            if is_turned is not None:
                return is_turned
        return None

    def _locate_photo(self, file: Path, has_contacts: bool) -> PhotoLocator:
        photo = self._read_photo(file)
        self._heights.append(photo.locator.shot.height)
        if not (has_contacts and photo.locator.shot.was_edited):
            return photo.locator
        is_turned = self._is_turned(photo)
        if is_turned is None:
            if photo.locator.shot.is_likely_turned or any(other.parent == file.parent for other in self._turned):
                raise NoNavigationError("they may have been turned after they were taken. Use the camera's own files")
            self._unchecked.append(file)
        elif is_turned:
            self._turned.append(file)
        return replace(photo.locator, is_turned=bool(is_turned))

    def find(self, file: Path, has_contacts: bool) -> Locator | None:
        """Only a picture with contacts is worth comparing with its neighbours."""
        try:
            if not self._has_extra:
                raise NoNavigationError(_NO_EXTRA)
            navigation = read_frame_navigation(file) if file.suffix.lower() == ".png" else None
            if navigation:
                return SwathLocator(navigation)
            return locate_raster(file, self._crs) or self._locate_photo(file, has_contacts)
        except NoNavigationError as error:
            self._unplaced_by_cause[str(error)].append(file)
        except UnreadableImageError:  # such as a TIFF of many bands, which is no photograph
            self._unplaced_by_cause[NO_FIX].append(file)
        return None

    def note_assumptions(self, expects_positions: bool) -> None:
        for cause, files in self._unplaced_by_cause.items():
            if expects_positions or cause not in (NO_FIX, _NO_EXTRA):
                note(f"Some pictures get no position ({_describe(files)}), since {cause}.")
        if self._heights:
            note(self._describe_heights())
        if self._turned:
            note(
                f"Some photographs were turned upside down after they were taken ({_describe(self._turned)}), "
                "as their overlap with others shows. Their positions allow for that."
            )
        if self._unchecked:
            note(
                f"Some photographs were saved again by another program ({_describe(self._unchecked)}). "
                "If it turned or cropped them, their positions are wrong: use the camera's own files."
            )

    def _describe_heights(self) -> str:
        lowest = f"{min(self._heights):.1f}"
        highest = f"{max(self._heights):.1f}"
        heights = lowest if lowest == highest else f"{lowest} to {highest}"
        text = f"The drone is taken to be {heights} m above the water"
        takeoff = self._options.takeoff_height
        if takeoff is None:
            return f"{text}, as if it took off at the water's level. If it did not, give {option('takeoff_height')}."
        return f"{text}, having taken off {takeoff:g} m above it."


def _describe(files: list[Path]) -> str:
    return files[0].name if len(files) == 1 else f"{pluralise(len(files), 'file')}, such as {files[0].name}"
