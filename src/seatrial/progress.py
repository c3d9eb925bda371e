"""Progress with the time left, on standard error."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1
_TERMINAL_SECONDS = 0.2
_LOG_SECONDS = 15

_ERASE_TO_END = "\x1b[K"
_WRAP_OFF = "\x1b[?7l"
_WRAP_ON = "\x1b[?7h"


def say(text: str) -> None:
    # The newline goes in the same write, so that the lines of several processes do not run together.
    print(f"{text}\n", end="", file=sys.stderr, flush=True)


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}"


def describe_duration(seconds: float) -> str:
    """Roughly, as for an estimate: "40 minutes" or "8.3 days"."""
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            count = seconds / length
            return f"{count:.2g} {unit}" if count < 10 else f"{count:,.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _redraw(line: str) -> None:
    # A line that wrapped could not be drawn over, so the terminal is told to cut it.
    print(f"\r{_WRAP_OFF}{line}{_ERASE_TO_END}{_WRAP_ON}", end="", file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int | None, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1, detail="")`. A terminal gets one line that updates, a log a line now and then.

    `done` counts the steps of an earlier sitting, which say nothing about the pace of this one.
    """
    # Worker processes share the terminal, and would draw over each other.
    is_live = sys.stderr.isatty() and multiprocessing.parent_process() is None
    show = _redraw if is_live else say
    period = _TERMINAL_SECONDS if is_live else _LOG_SECONDS
    done_at_start = done
    started = time.monotonic()
    due = started + max(period, _QUIET_SECONDS)

    def advance(steps: int = 1, detail: str = "") -> None:
        nonlocal done, due
        done += steps
        now = time.monotonic()
        if now < due or done <= done_at_start:
            return
        due = now + period
        if total:
            seconds_per_step = (now - started) / (done - done_at_start)
            state = f"{done / total:.0%}, {format_duration(seconds_per_step * (total - done))} left"
        else:
            state = f"{done:,} done"
        show(f"{title}: {state}, {detail}" if detail else f"{title}: {state}")

    try:
        yield advance
    finally:
        if is_live:
            _redraw("")


def with_progress[Item](title: str, items: Iterable[Item], total: int | None) -> Iterator[Item]:
    with progress(title, total) as advance:
        for item in items:
            yield item
            advance()
