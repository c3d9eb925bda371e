from pathlib import Path

from seatrial.data.detections import Predictions
from seatrial.data.formats.hints import Hints
from seatrial.data.reading import read_predictions
from seatrial.files import PathLike


def load_predictions(path: PathLike, *, angles: str | None = None, confidence_column: str | None = None) -> Predictions:
    """Read a file or a folder of predicted boxes, to hand to `score` or `compare`."""
    return read_predictions(Path(path).expanduser(), Hints(angles=angles, confidence_column=confidence_column))
