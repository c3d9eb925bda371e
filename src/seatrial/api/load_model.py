from pathlib import Path
from typing import Literal

from seatrial.files import PathLike, optional_path
from seatrial.inference.predicting import Model, open_model
from seatrial.messages import InputError
from seatrial.settings import convert
from seatrial.store.locating import weights_file
from seatrial.store.runs import View


def load_model(
    weights: PathLike | Model,
    *,
    flip: bool | None = None,
    tile: int | None = None,
    tile_overlap: float | None = None,
    device: str | None = None,
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
    code: PathLike | None = None,
) -> Model:
    """Open a weights file, an exported file, a run's folder or a study's, to hand to `predict` or `track`.

    `flip`, `tile` and `tile_overlap` are as stored with the weights unless they are given.
    """
    if precision not in ("auto", "float32", "bfloat16"):
        raise InputError("--precision is `auto`, `float32` or `bfloat16`.")
    if not isinstance(weights, Model):
        weights = open_model(weights_file(Path(weights).expanduser()), device, precision, optional_path(code))
    asked = {"flip": flip, "tile": tile, "tile_overlap": tile_overlap}
    view = {key: getattr(weights.card, key) if value is None else value for key, value in asked.items()}
    return weights.viewing(convert(view, View, "predict"))
