"""The base of every result that the API returns."""

import math
from typing import Any, SupportsFloat

import msgspec


class Record(msgspec.Struct):
    def to_dict(self) -> dict[str, Any]:
        """Plain data: what the command prints with `--json`."""
        return msgspec.to_builtins(self)


def defined(value: SupportsFloat) -> float | None:
    """NaN marks an undefined number in arrays, and None marks it in results."""
    number = float(value)
    return number if math.isfinite(number) else None
