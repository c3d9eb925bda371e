"""What a user may have to say, because some files do not."""

from dataclasses import dataclass
from pathlib import Path

from seatrial.geometry.oriented import ANGLES
from seatrial.messages import InputError, suggest


@dataclass(frozen=True)
class Hints:
    images: Path | None = None
    image_size: tuple[int, int] | None = None
    angles: str | None = None
    confidence_column: str | None = None

    def __post_init__(self) -> None:
        if self.images and not self.images.is_dir():
            raise InputError(f"{self.images}: there is no such folder of images.")
        if self.angles and self.angles not in ANGLES:
            raise InputError(f"Unknown --angles {self.angles!r}.{suggest(self.angles, ANGLES)}")
        if self.confidence_column not in (None, "second", "last"):
            raise InputError("--confidence-column is `second` or `last`.")

    def angle_factor(self, path: Path) -> float:
        if not self.angles:
            raise InputError(
                f"{path}: the boxes have angles, but the file does not give their unit and direction. "
                f"Pass --angles with one of {', '.join(ANGLES)}."
            )
        return ANGLES[self.angles]
