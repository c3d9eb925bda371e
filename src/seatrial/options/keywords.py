"""Offering the fields of options records as a function's keywords."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, get_args

import msgspec

from seatrial.options.validation import parse_options


def _is_record(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, msgspec.Struct)


def takes_options[Result](without: Collection[str] = ()) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Replace each keyword parameter whose type is an options record with that record's fields.

    Callers write `audit(data, group="...")`, and the function receives a checked `GroupOptions`. A field that two
    records share is set in both. The fields in `without` are not offered.
    """

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        signature = inspect.signature(function)
        records = {name: p.annotation for name, p in signature.parameters.items() if _is_record(p.annotation)}
        keywords = {
            field.name: inspect.Parameter(
                field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=get_args(field.type)[0]
            )
            for kind in records.values()
            for field in msgspec.structs.fields(kind)
            if field.name not in without
        }

        @wraps(function)
        def call_with_records(*args: Any, **kwargs: Any) -> Result:
            values = {key: kwargs.pop(key) for key in keywords if key in kwargs}
            for name, kind in records.items():
                fields = {key: value for key, value in values.items() if key in kind.__struct_fields__}
                kwargs[name] = parse_options(fields, kind, function.__name__)
            return function(*args, **kwargs)

        plain = [parameter for name, parameter in signature.parameters.items() if name not in records]
        parameters = sorted([*plain, *keywords.values()], key=lambda parameter: parameter.kind)
        vars(call_with_records)["__signature__"] = signature.replace(parameters=parameters)
        return call_with_records

    return decorate
