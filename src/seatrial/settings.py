"""Checking the settings that users type against typed records."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from seatrial.messages import InputError, suggest

Kind = TypeVar("Kind", bound=msgspec.Struct)


class SettingError(InputError):
    def __init__(self, where: str, key: str, problem: str) -> None:
        super().__init__(where, key, problem)  # all of them, so that it can be sent to another process
        self.where, self.key, self.problem = where, key, problem

    def __str__(self) -> str:
        return f"{self.where}: {self.problem}"


def convert(settings: Mapping[str, Any], kind: type[Kind], where: str, also: tuple[str, ...] = ()) -> Kind:
    """An unknown key is an error that suggests the nearest one, among the fields and `also`."""
    for key in settings:
        if key not in kind.__struct_fields__:
            raise SettingError(where, key, f"unknown key {key!r}.{suggest(key, kind.__struct_fields__ + also)}")
    try:
        return msgspec.convert(settings, kind, strict=False)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        key = re.split(r"\W", place)[0]
        problem = f"{key} = {settings[key]!r}: {cause}." if key in settings else f"{cause}."
        raise SettingError(where, key, problem) from None
