"""A user's file of models and changes. It runs only when the user names it, never because weights do."""

import importlib.util
import sys
import traceback
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from seatrial.data.fingerprint import file_digest
from seatrial.messages import InputError


@lru_cache
def _imported(file: Path, digest: str) -> ModuleType:
    spec = importlib.util.spec_from_loader(f"seatrial_code_{digest[:16]}", None)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(file)
    try:
        exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InputError(f"{file}:{line}: {type(error).__name__}: {error}") from error
    if not hasattr(module, "MODELS") and not hasattr(module, "CHANGES"):
        raise InputError(f"{file}: this defines neither MODELS nor CHANGES.")
    return module


def offered(file: Path | None, what: str) -> dict[str, Any]:
    """The file's `MODELS` or `CHANGES`."""
    return getattr(_imported(file, file_digest(file)), what, {}) if file else {}
