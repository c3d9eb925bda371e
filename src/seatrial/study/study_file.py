"""Reading a study file."""

import math
import re
import tomllib
from collections.abc import Collection
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from seatrial.evaluation.comparison import check_entry_names
from seatrial.evaluation.request import EntryFiles
from seatrial.evaluation.slicing import SIDE_TABLE
from seatrial.files import MAX_SETTINGS_BYTES, expand_glob, read_text, resolve_relative
from seatrial.messages import InputError, as_toml_key, pluralise, spell_options, spell_value
from seatrial.metrics.matching import MatchConfig
from seatrial.options.data import DataOptions, PredictionOptions
from seatrial.options.recipe import Preset, Recipe
from seatrial.options.scoring import (
    CompareOptions,
    Fraction,
    Rate,
    ScoringOptions,
)
from seatrial.options.splits import GroupOptions, LeakOptions, SplitOptions
from seatrial.options.validation import OptionError, parse_options, pop_options
from seatrial.store.model_meta import InferenceOptions
from seatrial.study.spec import Budget, Screen, Study, TrainedEntry
from seatrial.training.recipe import overlay
from seatrial.training.setup import KEYS, parse_setup

Table = dict[str, Any]

MAX_ENTRIES = 1000

CLASS_KEYS = ("names", "merge", "ignore")
_TOP_RECORDS: dict[type[Struct], Collection[str]] = {
    DataOptions: CLASS_KEYS,
    GroupOptions: (),
    LeakOptions: (),
    ScoringOptions: ("split", "colours"),
    CompareOptions: ("paired", "looks", "seed"),
}
"""The records whose fields are keys at the top of the file, and those of their fields that are not."""
_TOP_KEYS = [key for kind, without in _TOP_RECORDS.items() for key in kind.__struct_fields__ if key not in without]


class _File(Struct):
    """The keys that belong to no record of options."""

    data: Path
    entries: Annotated[dict[str, Table], Meta(min_length=1)]
    seeds: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(min_length=1)] = field(default_factory=lambda: [0, 1, 2])
    precision_floor: Fraction | None = None
    false_alarm_ceiling: Rate | None = None
    screen: Table | None = None
    budget: Table | None = None
    classes: Table = field(default_factory=dict)
    split: Table = field(default_factory=dict)
    train: Table = field(default_factory=dict)


class _Share(Struct):
    train_share: Annotated[float, Meta(ge=0.01, le=1)] = 1.0


_ENTRY_KEYS = (*InferenceOptions.__struct_fields__, *_Share.__struct_fields__)
"""Those that stand beside a setup's."""


class _ExternalFiles(Struct):
    predictions: tuple[str, ...]
    validation: tuple[str, ...] = ()


def _parse_external(table: Table, home: Path, where: str) -> EntryFiles:
    options = pop_options(table, PredictionOptions, where, home=home)
    globs = parse_options(table, _ExternalFiles, where, PredictionOptions.__struct_fields__)

    def expand(patterns: tuple[str, ...]) -> list[Path]:
        return [file for pattern in patterns for file in expand_glob(Path(pattern.replace("\\", "/")), home)]

    if not globs.predictions:
        raise OptionError(where, "predictions", "`predictions` is empty.")
    return EntryFiles(expand(globs.predictions), expand(globs.validation), options)


def _parse_trained(table: Table, home: Path, where: str, scoring: ScoringOptions, preset: Preset) -> TrainedEntry:
    inference = pop_options(table, InferenceOptions, where)
    share = pop_options(table, _Share, where).train_share
    other_keys = (*_ExternalFiles.__struct_fields__, *_ENTRY_KEYS)
    setup = parse_setup(table, home, where, other_keys, MatchConfig(scoring.confidence, scoring.iou), preset)
    return TrainedEntry(setup, inference, share)


def _expand_grid(name: str, table: Table, where: str) -> dict[str, Table]:
    """One entry for each combination of the keys that hold lists, named after its values."""
    axes = {key: values for key, values in table.items() if isinstance(values, list)}
    if not 0 < math.prod(map(len, axes.values())) <= MAX_ENTRIES:
        raise OptionError(where, next(iter(axes)), f"a grid has from 1 to {MAX_ENTRIES:,} combinations.")
    grid = {}
    for values in product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        words = [str(value) if key == "model" else f"{key}={spell_value(value)}" for key, value in point.items()]
        grid[" ".join([name, *words])] = table | point
    return grid


def _parse_entries(
    file: _File, home: Path, settings: Table, data: DataOptions, scoring: ScoringOptions, preset: Preset
) -> dict[str, TrainedEntry | EntryFiles]:
    other_keys = (*KEYS, *_ENTRY_KEYS)
    for shared in _expand_grid("", file.train, "train").values():
        parse_options(
            {key: value for key, value in shared.items() if key not in other_keys}, Recipe, "train", other_keys
        )

    entries: dict[str, TrainedEntry | EntryFiles] = {}
    for name, table in file.entries.items():
        where = f"entries.{name}"
        parsed: dict[str, TrainedEntry | EntryFiles] = {}
        if "predictions" in table:
            parsed[name] = _parse_external({"angles": data.angles} | table, home, where)
        else:
            for point_name, point in _expand_grid(name, overlay(file.train, table), where).items():
                parsed[point_name] = _parse_trained(overlay(point, settings), home, where, scoring, preset)
        repeated = parsed.keys() & entries.keys()
        if repeated:
            raise OptionError(where, "", f"two entries are called {repeated.pop()!r}.")
        entries |= parsed
    return entries


def _locate_side_table(by: str, home: Path) -> str:
    side_table = SIDE_TABLE.fullmatch(by)
    return f"{resolve_relative(home, side_table['file'])}:{side_table['column']}" if side_table else by


def _parse_study(path: Path, content: Table, seeds_overridden: bool, settings: Table, preset: Preset) -> Study:
    home = path.parent
    top = {key: content.pop(key) for key in _TOP_KEYS if key in content}
    file = parse_options(content, _File, "", _TOP_KEYS, home)
    if len(set(file.seeds)) < len(file.seeds):
        raise OptionError("", "seeds", "a seed is listed twice.")
    screen = None if file.screen is None else parse_options(file.screen, Screen, "screen")
    if screen and len(file.seeds) < screen.seeds + 2:
        raise OptionError(
            "", "seeds", f"screening uses {pluralise(screen.seeds, 'seed')}, and a verdict needs two more."
        )

    budget = None if file.budget is None else parse_options(file.budget, Budget, "budget")

    split = parse_options(file.split, SplitOptions, "split")
    if screen and split.hold_out_each:
        raise OptionError("", "screen", "each site is validation data for the others, so screening would see them all.")
    if file.precision_floor is not None and file.false_alarm_ceiling is not None:
        raise OptionError("", "false_alarm_ceiling", "this and `precision_floor` each choose the threshold. Keep one.")

    parse_options(file.classes, DataOptions, "classes", home=home)  # so that a mistake names its table
    top |= file.classes
    data_options = pop_options(top, DataOptions, "", home=home)
    scoring = pop_options(top, ScoringOptions, "")
    scoring = replace(scoring, by=tuple(_locate_side_table(by, home) for by in scoring.by))
    if scoring.task in ("masks", "tracks"):
        raise OptionError("", "task", "a study is of boxes. `seatrial compare` takes masks and tracks.")
    compare = pop_options(top, CompareOptions, "")
    entries = _parse_entries(file, home, settings, data_options, scoring, preset)
    try:
        check_entry_names(compare, list(entries))
    except InputError as error:
        raise OptionError("", "baseline", str(error)) from None
    return Study(
        name=path.stem,
        data=file.data,
        data_options=data_options,
        grouping=pop_options(top, GroupOptions, ""),
        keep_leaks=pop_options(top, LeakOptions, "").keep_leaks,
        split=split,
        seeds=file.seeds,
        scoring=scoring,
        compare=compare,
        precision_floor=file.precision_floor,
        false_alarm_ceiling=file.false_alarm_ceiling,
        screen=screen,
        budget=None if seeds_overridden else budget,
        entries=entries,
        overrides={key: str(value) for key, value in settings.items()}
        | ({"seeds": file.seeds} if seeds_overridden else {}),
    )


def _find_line(text: str, table: str, key: str) -> int | None:
    """Where a key stands: in its own table, or else in [train], or else wherever it first appears."""
    current_table = ""
    line_by_table: dict[str, int] = {}
    for number, line in enumerate(text.splitlines(), 1):
        header = re.match(r"\s*\[+([^]]*)\]", line)
        if header:
            current_table = re.sub(r"[\"']", "", header[1]).strip()
        if re.match(rf"\s*\[?\s*[\"']?{re.escape(key)}[\"']?\s*[]=.]", line):
            line_by_table.setdefault(current_table, number)
    first = None if table else next(iter(line_by_table.values()), None)
    return line_by_table.get(table) or line_by_table.get("train") or first


def read_study(
    path: Path, top: Table | None = None, settings: Table | None = None, default_preset: Preset = "small-data"
) -> Study:
    """`top` replaces keys at the top of the file, and `settings` those of every entry that is trained."""
    text = read_text(path, MAX_SETTINGS_BYTES)
    top = top or {}
    try:
        with spell_options(as_toml_key):
            return _parse_study(path, tomllib.loads(text) | top, "seeds" in top, settings or {}, default_preset)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " Put paths and patterns that hold a backslash in 'single quotes'." if "\\" in text else ""
        raise InputError(f"{path}: not valid TOML: {error}.{hint}") from None
    except OptionError as error:
        line = _find_line(text, error.where, error.key) if error.key else None
        place = f"{path}:{line}" if line else str(path)
        table = f" [{error.where}]:" if error.where else ""
        raise InputError(f"{place}:{table} {error.problem}") from None
