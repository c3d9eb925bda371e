"""The two things that seatrial tells a user about their input: errors and notes."""

import difflib
import json
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())
_is_quiet = ContextVar("is_quiet", default=False)


class InputError(Exception):
    """The input is broken or ambiguous. The message names the place, the cause and what to do."""


def note(text: str) -> None:
    """Say what was assumed or left out. Notes go to the `seatrial` logger, so by default to standard error."""
    listeners = _listeners.get()
    is_new = not listeners or text not in listeners[0]
    if is_new and not _is_quiet.get():
        logging.getLogger("seatrial").warning("Note: %s", text)
    for notes in listeners:
        if text not in notes:
            notes.append(text)


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """A list that receives, once each, the notes made inside the block."""
    notes: list[str] = []
    token = _listeners.set((*_listeners.get(), notes))
    try:
        yield notes
    finally:
        _listeners.reset(token)


def get_notes() -> list[str]:
    """The notes so far of the innermost block that collects them."""
    listeners = _listeners.get()
    return list(listeners[-1]) if listeners else []


@contextmanager
def isolate_notes(quiet: bool = False) -> Iterator[None]:
    """Notes made inside the block reach no list that is collecting outside it. Unless `quiet`, each is logged once."""
    token = _listeners.set(([],))
    quiet_token = _is_quiet.set(quiet)
    try:
        yield
    finally:
        _is_quiet.reset(quiet_token)
        _listeners.reset(token)


def as_keyword(name: str, value: object = None) -> str:
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


def as_flag(name: str, value: object = None) -> str:
    flag = name.replace("_", "-")
    if value is False:
        return f"--no-{flag}"
    if value is None or value is True:
        return f"--{flag}"
    return f"--{flag}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"


def as_toml_key(name: str, value: object = None) -> str:
    if value is None:
        return f"`{name}`"
    return f"`{name} = {json.dumps(value, ensure_ascii=False, default=str)}`"


def spell_value(value: object) -> str:
    """As in TOML, but without quotes."""
    return str(value).lower() if isinstance(value, bool) else str(value)


Spelling = Callable[[str, object], str]
_spelling: ContextVar[Spelling] = ContextVar("spelling", default=as_keyword)


def option(name: str, value: object = None) -> str:
    """An option as the caller spells it: --group-by=site, `group_by='site'` or `group_by = "site"`."""
    return _spelling.get()(name, os.fspath(value) if isinstance(value, os.PathLike) else value)


@contextmanager
def spell_options(spelling: Spelling, unless: Collection[str] = ()) -> Iterator[None]:
    """How `option` spells inside the block. The options in `unless` keep the spelling from outside it."""
    outer = _spelling.get()
    token = _spelling.set(lambda name, value: (outer if name in unless else spelling)(name, value))
    try:
        yield
    finally:
        _spelling.reset(token)


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known word or else lists them."""
    known = list(known)
    nearest = difflib.get_close_matches(word, known, 1)
    return f" Did you mean {nearest[0]!r}?" if nearest else f" Choose from {abbreviate(known, 24)}."


def abbreviate(items: Sequence[object], most: int = 3) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def pluralise(number: int, noun: str) -> str:
    """Such as "1 box" or "2 boxes"."""
    if number != 1 and noun.endswith("ry"):
        return f"{number:,} {noun[:-1]}ies"
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith(('s', 'x')) else 's'}"


def name_class(name: str | None) -> str:
    """For a sentence. A data set may give its classes only numbers."""
    return f"class {name}" if str(name).isdecimal() else str(name)
