"""Decoding users' JSON into typed records, with errors that name the record or the line."""

import codecs
import json
import re
from pathlib import Path
from typing import Any

import msgspec

from seatrial.data.dataset import MAX_BOXES, check_box_count
from seatrial.files import read_bytes, read_text
from seatrial.messages import InputError

_PLACE = re.compile(r"(.*) - at `\$\.?(\w*)\[(\d+)\]\.?(\w*).*`", re.DOTALL)
_NOT_FINITE = re.compile(rb'"(?:[^"\\]|\\.)*"|(-?Infinity|NaN)')


def read_json(path: Path) -> bytes:
    data = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    if len(data) > 16 * MAX_BOXES:
        check_box_count(path, data.count(b'"bbox"'))
    return data


def decode(path: Path, data: bytes, kind: Any) -> Any:
    """Numbers may be written as strings, and integers as 3.0."""
    try:
        return msgspec.json.decode(data, type=kind, strict=False)
    except msgspec.ValidationError as error:
        if not (place := _PLACE.fullmatch(str(error))):
            raise InputError(f"{path}: {error}.") from None
        cause, section, index, field = place.groups()
        where = f"record {int(index) + 1}{f' of {section}' if section else ''}{f', {field}' if field else ''}"
        if "missing required field `score`" in cause:
            cause = "there is no score. AP ranks detections by confidence, so export it with each box"
        raise InputError(f"{path}: {where}: {cause}.") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply.") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        try:
            json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: not valid JSON ({error.msg}, column {error.colno}).") from None
        # Python writes NaN, which is not JSON. As null, it fails by name in a field that we need.
        as_null = _NOT_FINITE.sub(lambda found: b"null" if found[1] else found[0], data)
        if as_null == data:
            raise InputError(f"{path}: not valid JSON. Save it as UTF-8.") from None
        return decode(path, as_null, kind)
