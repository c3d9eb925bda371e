"""Checking what a user typed against an options record."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from seatrial.files import resolve_relative
from seatrial.messages import InputError, option, suggest


class OptionError(InputError):
    """`where` is the command, or the table of a study file. With `key`, it lets a study name the line."""

    def __init__(self, where: str, key: str, problem: str) -> None:
        super().__init__(where, key, problem)  # all of them, so that it can be sent to another process
        self.where = where
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.where}: {self.problem}"


@cache
def _list_fields(kind: type[msgspec.Struct]) -> set[str]:
    """The fields that hold any number of items."""
    struct = inspect.type_info(kind)
    assert isinstance(struct, inspect.StructType)
    return {field.name for field in struct.fields if isinstance(field.type, inspect.VarTupleType)}


def _to_builtin(value: Any) -> Any:
    """Python callers pass paths, NumPy numbers and arrays, ranges and views of dicts."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable):
        return list(value)
    return repr(value)


def parse_options[Options: msgspec.Struct](
    values: Mapping[str, Any], kind: type[Options], where: str, also: Collection[str] = (), home: Path | None = None
) -> Options:
    """A value of None leaves the default. Relative paths start at `home`, the folder of the file that names them.

    An unknown key is an error that suggests the nearest one, among the record's fields and `also`.
    """

    def to_path(_: type, text: Any) -> Path:
        if not isinstance(text, str):
            raise TypeError("Expected a path")
        return Path(text).expanduser() if home is None else resolve_relative(home, text)

    builtins = {}
    for key, value in values.items():
        if key not in kind.__struct_fields__:
            raise OptionError(where, key, f"unknown key {key!r}.{suggest(key, [*kind.__struct_fields__, *also])}")
        if value is None:
            continue
        if key in _list_fields(kind) and isinstance(value, str | int):
            value = [value]
        builtins[key] = msgspec.to_builtins(value, enc_hook=_to_builtin)
    try:
        return msgspec.convert(builtins, kind, strict=False, dec_hook=to_path)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        key = re.split(r"\W", place)[0]
        problem = f"{option(key, values[key])}: {cause}." if key in values else f"{cause}."
        raise OptionError(where, key, problem) from None


def pop_options[Options: msgspec.Struct](
    values: dict[str, Any], kind: type[Options], where: str, without: Collection[str] = (), home: Path | None = None
) -> Options:
    """Take a record's keys, less those in `without`, out of `values`."""
    keys = [key for key in kind.__struct_fields__ if key in values and key not in without]
    return parse_options({key: values.pop(key) for key in keys}, kind, where, home=home)


def list_stated(options: msgspec.Struct) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    fields = msgspec.structs.fields(options)
    return {
        field.name: getattr(options, field.name) for field in fields if getattr(options, field.name) != field.default
    }
