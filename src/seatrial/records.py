"""The base of every result that the API returns."""

import math
from importlib import import_module
from typing import Any, SupportsFloat

import msgspec


class Record(msgspec.Struct):
    def to_dict(self) -> dict[str, Any]:
        """Plain data: what the command prints with `--json`."""
        return msgspec.to_builtins(self)

    def _repr_html_(self) -> str:
        """Notebooks call this. It is the one place where a lower layer reaches up, and only when shown."""
        return import_module("seatrial.reporting.rendering").in_notebook(self)


def defined(value: SupportsFloat) -> float | None:
    """NaN marks an undefined number in arrays, and None marks it in results."""
    number = float(value)
    return number if math.isfinite(number) else None
