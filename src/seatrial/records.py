"""The base of every result that the API returns."""

import math
import reprlib
from collections.abc import Callable
from typing import Any, ClassVar, SupportsFloat

import msgspec

_REPR_FIELDS = 8


def _abridge(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, msgspec.Struct):
        return f"{type(value).__name__}(...)"
    if isinstance(value, dict | list) and value:
        return f"<{type(value).__name__} of {len(value):,}>"
    return reprlib.repr(value)


class Record(msgspec.Struct):
    render_html: ClassVar[Callable[["Record"], str]]
    """Set by `seatrial.api`, the layer that knows both results and their pages."""

    def to_dict(self) -> dict[str, Any]:
        """Plain data: what the command prints with `--json`."""
        return msgspec.to_builtins(self)

    def __repr__(self) -> str:
        """Short, since a result may hold thousands of numbers. `to_dict` gives them all."""
        fields = [f"{name}={_abridge(getattr(self, name))}" for name in self.__struct_fields__[:_REPR_FIELDS]]
        if len(self.__struct_fields__) > _REPR_FIELDS:
            fields.append("...")
        return f"{type(self).__name__}({', '.join(fields)})"

    def _repr_html_(self) -> str:
        """Notebooks call this."""
        return Record.render_html(self)


def nan_to_none(value: SupportsFloat) -> float | None:
    """NaN marks an undefined number in arrays, and None marks it in results."""
    number = float(value)
    return number if math.isfinite(number) else None


def with_notes[Result: Record](result: Result, notes: list[str]) -> Result:
    """A command's result, once all its notes are in."""
    return msgspec.structs.replace(result, notes=list(notes))
