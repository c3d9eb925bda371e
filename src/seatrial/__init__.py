"""Which detector is really better on your data, and how sure can you be?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seatrial.messages import InputError

if TYPE_CHECKING:
    from seatrial.api.audit import audit
    from seatrial.api.compare import compare
    from seatrial.api.convert import convert
    from seatrial.api.demo import demo
    from seatrial.api.export import export
    from seatrial.api.init import init
    from seatrial.api.list_models import list_models
    from seatrial.api.load import load
    from seatrial.api.load_model import load_model
    from seatrial.api.load_predictions import load_predictions
    from seatrial.api.predict import predict
    from seatrial.api.profile import profile
    from seatrial.api.register import register
    from seatrial.api.report import report
    from seatrial.api.run import run
    from seatrial.api.score import score
    from seatrial.api.split import split
    from seatrial.api.track import track
    from seatrial.api.train import train

__all__ = [
    "InputError",
    "audit",
    "compare",
    "convert",
    "demo",
    "export",
    "init",
    "list_models",
    "load",
    "load_model",
    "load_predictions",
    "predict",
    "profile",
    "register",
    "report",
    "run",
    "score",
    "split",
    "track",
    "train",
]


def __getattr__(name: str) -> Any:
    """A verb is imported when it is first used, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'seatrial' has no attribute {name!r}")
    return getattr(import_module(f"seatrial.api.{name}"), name)


def __dir__() -> list[str]:
    return __all__
