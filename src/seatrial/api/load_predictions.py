from pathlib import Path

from seatrial.data.detections import Predictions
from seatrial.data.reading import read_predictions
from seatrial.files import PathLike


def load_predictions(predictions: Predictions | PathLike) -> Predictions:
    """Read a file of predictions, to hand to `score` or `compare`."""
    return predictions if isinstance(predictions, Predictions) else read_predictions(Path(predictions).expanduser())
