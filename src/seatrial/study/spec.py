"""The study file."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from seatrial.auditing.splitting import SplitSettings
from seatrial.data.loading import LoadOptions
from seatrial.files import MAX_SETTINGS_BYTES, matching_paths, read_text
from seatrial.messages import InputError
from seatrial.metrics.matching import Rules
from seatrial.models.catalog import check_name
from seatrial.settings import SettingError, convert
from seatrial.stats.comparison import Question
from seatrial.training.recipe import Recipe

Table = dict[str, Any]
_ENTRY_KEYS = ("model", "predictions", "validation", "category_shift", "confidence_column")
_QUESTION_KEYS = ("metric", "baseline", "margin", "resamples")


class _Classes(msgspec.Struct):
    names: list[str] | None = None
    merge: dict[str, list[str | int]] | None = None
    ignore: list[str | int] | None = None


class _File(msgspec.Struct):
    data: str
    entries: Annotated[dict[str, Table], Meta(min_length=1)]
    seeds: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(min_length=1)] = field(default_factory=lambda: [0, 1, 2])
    images: str | None = None
    group: str | None = None
    group_by: str | None = None
    confidence: float = Rules.confidence
    iou: Annotated[float, Meta(gt=0, le=1)] = Rules.iou
    classes: Table = field(default_factory=dict)
    split: Table = field(default_factory=dict)
    train: Table = field(default_factory=dict)


class _Elsewhere(msgspec.Struct):
    predictions: str | list[str]
    validation: str | list[str] = field(default_factory=list)
    category_shift: int | None = None
    confidence_column: Literal["second", "last"] | None = None


@dataclass(frozen=True)
class Trained:
    model: str
    recipe: Recipe


@dataclass(frozen=True)
class Given:
    """An entry that was trained elsewhere."""

    predictions: list[Path]
    validation: list[Path]
    category_shift: int | None
    confidence_column: str | None


@dataclass(frozen=True)
class Study:
    name: str
    data: Path
    loading: LoadOptions
    group: str | None
    group_by: str | None
    split: SplitSettings
    seeds: list[int]
    question: Question
    rules: Rules
    entries: dict[str, Trained | Given]


def _entry(table: Table, shared: Table, home: Path, where: str) -> Trained | Given:
    if "predictions" in table:
        given = convert(table, _Elsewhere, where)

        def files(globs: str | list[str]) -> list[Path]:
            listed = [globs] if isinstance(globs, str) else globs
            return [file for glob in listed for file in matching_paths(Path(glob.replace("\\", "/")), home)]

        if not files(given.predictions):
            raise SettingError(where, "predictions", "`predictions` is empty.")
        return Given(files(given.predictions), files(given.validation), given.category_shift, given.confidence_column)
    settings = {**shared, **table}
    model = settings.pop("model", None)
    recipe = convert(settings, Recipe, where, _ENTRY_KEYS)
    if not isinstance(model, str):
        raise SettingError(where, "model", "give the name of a `model` to train, or `predictions` made elsewhere.")
    try:
        check_name(model)
    except InputError as error:
        raise SettingError(where, "model", str(error)) from None
    return Trained(model, recipe)


def _study(path: Path, content: Table) -> Study:
    asked = {key: content.pop(key) for key in _QUESTION_KEYS if key in content}
    file, question, home = convert(content, _File, "", _QUESTION_KEYS), convert(asked, Question, ""), path.parent
    if len(set(file.seeds)) < len(file.seeds):
        raise SettingError("", "seeds", "a seed is listed twice.")
    convert({key: value for key, value in file.train.items() if key != "model"}, Recipe, "train", ("model",))
    entries = {name: _entry(table, file.train, home, f"entries.{name}") for name, table in file.entries.items()}
    try:
        question.check(list(entries))
    except InputError as error:
        raise SettingError("", "baseline", str(error)) from None
    classes = convert(file.classes, _Classes, "classes")

    def beside(name: str) -> Path:
        return home / Path(name.replace("\\", "/")).expanduser()

    return Study(
        name=path.stem,
        data=beside(file.data),
        loading=LoadOptions(
            names=classes.names, merge=classes.merge, ignore=classes.ignore, images=file.images and beside(file.images)
        ),
        group=file.group,
        group_by=file.group_by,
        split=convert(file.split, SplitSettings, "split"),
        seeds=file.seeds,
        question=question,
        rules=Rules(file.confidence, file.iou),
        entries=entries,
    )


def _line_of(text: str, table: str, key: str) -> int | None:
    """Where a key stands: in its own table, or else wherever it first appears."""
    current = ""
    found: dict[str, int] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if header := re.match(r"\s*\[+([^]]*)\]", line):
            current = re.sub(r"[\"']", "", header[1]).strip()
        if re.match(rf"\s*\[?\s*[\"']?{re.escape(key)}[\"']?\s*[]=.]", line):
            found.setdefault(current, number)
    return found.get(table) or found.get("train") or (None if table else next(iter(found.values()), None))


def read_study(path: Path) -> Study:
    text = read_text(path, MAX_SETTINGS_BYTES)
    try:
        return _study(path, tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " Put paths and patterns that hold a backslash in 'single quotes'." if "\\" in text else ""
        raise InputError(f"{path}: not valid TOML: {error}.{hint}") from None
    except SettingError as error:
        line = _line_of(text, error.where, error.key) if error.key else None
        place = f"{path}{f':{line}' if line else ''}{f': [{error.where}]' if error.where else ''}"
        raise InputError(f"{place}: {error.problem}") from None
