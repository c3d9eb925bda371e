"""Tables held as one array a column."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Columns:
    """Every field is an array with one row an item."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self, rows: np.ndarray) -> Self:
        """The rows that a mask or an index array picks."""
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, one after another."""
        names = [field.name for field in fields(cls)]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})


def object_array(values: Iterable[object]) -> np.ndarray:
    """A column of Python objects, such as strings of any length."""
    return np.fromiter(values, object)


def group_rows(key: np.ndarray, count: int) -> list[np.ndarray]:
    """For each key from 0 to `count` - 1, the rows that have it, in order."""
    if not count:
        return []
    order = np.argsort(key, kind="stable")
    starts = np.searchsorted(key[order], np.arange(1, count))
    return np.split(order, starts)


def renumber(kept: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` rows, its place among the rows `kept` (a mask or indices), or -1."""
    new_row = np.full(count, -1, np.int32)
    new_row[kept] = np.arange(len(new_row[kept]))
    return new_row


def factorise[Value: Hashable](values: Sequence[Value]) -> tuple[list[Value], np.ndarray]:
    """The distinct values in order of their first use, and each value's place among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def keep_used[Value: Hashable](values: Sequence[Value], places: np.ndarray) -> tuple[list[Value], np.ndarray]:
    """The values that `places` point at, and the places among those."""
    used = np.bincount(places, minlength=len(values)) > 0
    if used.all():
        return list(values), places
    return [values[place] for place in np.flatnonzero(used).tolist()], renumber(used, len(values))[places]


def find_first_rows(places: np.ndarray, count: int) -> np.ndarray:
    """For each place from 0 to `count` - 1, the first row that has it."""
    run_starts = np.flatnonzero(np.diff(places, prepend=-1))
    first_rows = np.full(count, len(places) - 1)
    np.minimum.at(first_rows, places[run_starts], run_starts)
    return first_rows
