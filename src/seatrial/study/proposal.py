"""A first study file for a data set, from what its audit shows."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import tomlkit
from tomlkit.items import Table

from seatrial.auditing.findings import Audit
from seatrial.data.dataset import Dataset
from seatrial.extras import has
from seatrial.files import absolute
from seatrial.imaging.nadir import show_nadir
from seatrial.messages import note, pluralise
from seatrial.models.names import DEFAULT_ALIAS
from seatrial.options.data import DataOptions
from seatrial.options.splits import GroupOptions, SplitOptions
from seatrial.options.validation import list_stated
from seatrial.progress import describe_duration
from seatrial.splits.splitting import has_fixed_splits
from seatrial.stats.verdicts import MIN_GROUPS
from seatrial.study.budgeting import Design, choose_design, measure_pace
from seatrial.study.study_file import CLASS_KEYS
from seatrial.training.small_data import SMALL_SIDE, choose_size

_FEW_TEST_GROUPS = 30
_FOLDS = (5, 3)
_SEEDS = [17, 42, 2026]
_QUICKER_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
_REMARKS = {"size": "the input's long side, to suit the objects", "augment": "the pictures show a side-scan nadir"}

Section = tomlkit.TOMLDocument | Table


def _add(section: Section, key: str, value: Any, remark: str = "") -> None:
    item = tomlkit.item(value)
    section.add(key, item.comment(remark) if remark else item)


def _add_comment(section: Section, text: str) -> None:
    section.add(tomlkit.comment(" ".join(text.split("\n"))))


def _relative_to(home: Path, path: Path) -> str:
    target = absolute(path)
    return Path(os.path.relpath(target, home) if target.anchor == home.anchor else target).as_posix()


def _list_fold_choices(dataset: Dataset, audit: Audit) -> tuple[int, ...]:
    """From the best down. Where the test scenes are few, no number of seeds narrows an interval, and folds do."""
    defaults = SplitOptions()
    groups_with_boxes = audit.groups * (dataset.boxes_per_image() > 0).mean()
    has_few_test_groups = groups_with_boxes * defaults.fractions[2] < _FEW_TEST_GROUPS
    if has_fixed_splits(dataset, defaults) or audit.groups < 2 * max(_FOLDS) or not has_few_test_groups:
        return (1,)
    return _FOLDS


def _add_split(document: Section, dataset: Dataset, audit: Audit, folds: int) -> None:
    defaults = SplitOptions()
    table = tomlkit.table()
    if has_fixed_splits(dataset, defaults):
        _add_comment(table, "The data set's own splits are used.")
        if audit.groups_across_splits:
            _add_comment(table, "A scene or named group that crosses them is taken out of the earlier split.")
    elif folds > 1:
        _add_comment(table, f"One test split would hold too few scenes. Folds test them all, in {folds} times as long.")
        _add(table, "folds", folds)
    else:
        if audit.groups < 2 * max(_FOLDS):
            _add_comment(table, f"A verdict needs {MIN_GROUPS} test groups, and there are only {audit.groups} in all.")
        _add(table, "fractions", list(defaults.fractions), "no group crosses splits")
    _add_comment(table, 'hold_out_each = ["site1", "site2", "site3"]   # or test on each folder or group in turn')
    document.add("split", table)


def _add_classes(document: Section, dataset: Dataset, stated: dict[str, Any]) -> None:
    table = tomlkit.table()
    for key, value in stated.items():
        _add(table, key, value)
    if not dataset.classes.named:
        names = tomlkit.item([f"class {name}" for name in dataset.classes.names]).as_string()
        _add_comment(table, f"names = {names}   # the files give only numbers")
    if stated or not dataset.classes.named:
        document.add("classes", table)


class _Entry(NamedTuple):
    settings: dict[str, Any]
    question: str


def _choose_entries(audit: Audit, box_side: float) -> dict[str, _Entry]:
    entries = {
        DEFAULT_ALIAS: _Entry({}, "a pretrained MobileNetV3 under a light neck; its weights come from the hub"),
        "quicker": _Entry({"backbone": _QUICKER_BACKBONE}, "is a quicker backbone as good?"),
    }
    if box_side < SMALL_SIDE:
        question = f"the median box is {box_side:.0f} px across: does a finer grid find more?"
        entries["small-objects"] = _Entry({"model": f"{DEFAULT_ALIAS}+lite:p2"}, question)
    if audit.lopsided:
        question = f"one class has {audit.imbalance_ratio:.0f} times the boxes of another: does resampling help?"
        entries["balanced"] = _Entry({"sampler": "class"}, question)
    return entries


def _add_budget(document: Section, hours: float, design: Design | None) -> None:
    table = tomlkit.table().comment("seeds are added in rounds until it is decided, or this is spent")
    assert isinstance(table, Table)
    remark = "this machine was not timed"
    if design:
        remark = f"the first round takes about {describe_duration(3600 * design.first_round_hours)} on this machine"
        if design.first_round_hours > hours:
            note(f"Even short runs do not fit {hours:g} hours: {remark}. Use a GPU, a smaller size or fewer entries.")
    _add(table, "hours", hours, remark)
    document.add("budget", table)


def _add_training(document: Section, shared: dict[str, Any], design: Design | None) -> None:
    train = tomlkit.table().comment("any entry can override these")
    assert isinstance(train, Table)
    for key, value in shared.items():
        _add(train, key, value, _REMARKS.get(key, ""))
    if design:
        _add(train, "updates", design.updates, "the length of a run, chosen with the budget in view")
    if "augment" not in shared:
        _add_comment(train, 'augment = "overhead"   # for pictures from straight above, which may be turned any way')
    document.add("train", train)


def propose_study(
    data: Path,
    dataset: Dataset,
    audit: Audit,
    home: Path,
    data_options: DataOptions,
    grouping: GroupOptions,
    hours: float,
) -> str:
    """The text of a study file that will lie in the folder `home`."""
    size = choose_size(dataset)
    fitted = audit.at_resolution
    box_side = fitted.short_side.median * size / fitted.size if fitted.short_side else 0
    shared: dict[str, Any] = {"model": DEFAULT_ALIAS, "size": size}
    if show_nadir(dataset.pictures()):
        shared["augment"] = "sonar"
    entries = _choose_entries(audit, box_side)
    fold_choices = _list_fold_choices(dataset, audit)
    design = None
    if has("train") and (dataset.boxes_per_image() > 0).sum() > 1:
        pace = measure_pace(dataset, {name: shared | entry.settings for name, entry in entries.items()})
        design = choose_design(pace, hours, len(_SEEDS), fold_choices)
    stated = list_stated(data_options) | list_stated(grouping)
    stated = msgspec.to_builtins(stated, enc_hook=lambda path: _relative_to(home, path))
    class_options = {key: stated.pop(key) for key in CLASS_KEYS if key in stated}

    document = tomlkit.document()
    sizes = [pluralise(audit.images, "image"), pluralise(audit.boxes, "box"), pluralise(audit.groups, "group")]
    _add_comment(document, f"{', '.join(sizes)}.")
    _add_comment(document, "`seatrial run THIS_FILE --plan` estimates the time, and docs/studies.md has every key.")
    _add(document, "data", _relative_to(home, data))
    for key, value in stated.items():
        _add(document, key, value)
    _add(document, "seeds", _SEEDS, "those of the first round")
    metric = "map50" if box_side < 2 * SMALL_SIDE else "map"
    _add(document, "metric", metric, '"map" is mAP50:95, noisy for small boxes')
    if audit.oriented:
        _add(document, "task", "oriented", 'as the labels are; "boxes" trains and scores their upright bounds')
    _add(document, "baseline", DEFAULT_ALIAS, "every other entry is compared with this one")
    if not grouping.group and not grouping.group_by:
        _add_comment(document, "Repeated scenes stay together. If a name tells the survey line or video, capture that:")
        _add_comment(document, r"group = '([^/]+)_\d+\.'")
    _add_classes(document, dataset, class_options)
    _add_split(document, dataset, audit, design.folds if design else fold_choices[0])
    _add_budget(document, hours, design)
    _add_training(document, shared, design)
    tables = tomlkit.table(is_super_table=True)
    for name, entry in entries.items():
        _add(tables, name, entry.settings, entry.question)
    document.add("entries", tables)
    return tomlkit.dumps(document)
