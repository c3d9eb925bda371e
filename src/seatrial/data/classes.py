"""A data set's classes, and naming, merging and ignoring them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seatrial.messages import InputError, count, suggest

MAX_CLASSES = 10_000
IGNORED = -1


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    ids: tuple[int, ...]
    """The id that files use for each class. A merged class has that of its first member."""
    label_of: Mapping[int | str, int]
    """The class, or IGNORED, behind each id and name that a file may use, merged and ignored ones included."""

    @classmethod
    def of(cls, names: Mapping[int, str]) -> Self:
        """From names by id. Classes that share a name stay apart, and get their id added."""
        ids, uses = sorted(names), Counter(names.values())
        ordered = [names[i] if uses[names[i]] == 1 else f"{names[i]} ({i})" for i in ids]
        label_of: dict[int | str, int] = {key: label for keys in (ids, ordered) for label, key in enumerate(keys)}
        return cls(tuple(ordered), tuple(ids), label_of)

    @property
    def named(self) -> bool:
        return not all(name.isdecimal() for name in self.names)

    def find(self, key: str | int) -> int:
        """The class that a user means by a name or an id."""
        text = str(key).strip()
        label = self.label_of.get(text, self.label_of.get(int(text), IGNORED) if text.isdecimal() else IGNORED)
        if label == IGNORED:
            raise InputError(f"There is no class {text!r}.{suggest(text, self.names)}")
        return label

    def renamed(self, names: Sequence[str]) -> Self:
        if len(names) != len(self.names):
            raise InputError(
                f"Got {count(len(names), 'name')} for {count(len(self.names), 'class')}. "
                f"Give one name for each of the ids {', '.join(map(str, self.ids))}, in that order."
            )
        if len(set(names)) < len(names):
            raise InputError("Two classes have the same name. To join classes, merge them.")
        fresh = self.of(dict(zip(self.ids, names, strict=True)))
        return type(self)(fresh.names, fresh.ids, {**self.label_of, **fresh.label_of})

    def regrouped(
        self, merge: Mapping[str, Sequence[str | int]], ignore: Sequence[str | int]
    ) -> tuple[Self, np.ndarray]:
        """The classes after merging and ignoring, and the new label of each old one."""
        fate: dict[int, str | None] = {}
        for target, members in [*merge.items(), (None, ignore)]:
            for label in map(self.find, members):
                if fate.setdefault(label, target) != target:
                    raise InputError(f"Class {self.names[label]!r} is merged or ignored in more than one way.")
        after = [fate.get(label, name) for label, name in enumerate(self.names)]
        names = list(dict.fromkeys(name for name in after if name is not None))
        if not names:
            raise InputError("Every class is ignored, so nothing is left.")
        new_label = [IGNORED if name is None else names.index(name) for name in after]
        label_of = {key: IGNORED if old == IGNORED else new_label[old] for key, old in self.label_of.items()}
        label_of.update({name: label for label, name in enumerate(names)})
        ids = tuple(self.ids[after.index(name)] for name in names)
        return type(self)(tuple(names), ids, label_of), np.array(new_label)
