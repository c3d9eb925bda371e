"""From a study file to verdicts and a report."""

from dataclasses import asdict
from pathlib import Path

import msgspec
import numpy as np

from seatrial.auditing.composition import split_makeup
from seatrial.auditing.defects import label_defects
from seatrial.auditing.groups import crossing
from seatrial.auditing.splitting import has_fixed_splits
from seatrial.data.dataset import SPLITS, Dataset
from seatrial.data.loading import load_sound
from seatrial.files import write, write_record
from seatrial.messages import InputError, collected_notes, note
from seatrial.metrics.measures import Metric, rare_classes
from seatrial.reporting.page import render
from seatrial.reporting.results import DataSummary, StudyResult
from seatrial.stats.box_comparison import Trial, compare_boxes
from seatrial.stats.comparison import obstacle
from seatrial.store.locking import claimed
from seatrial.store.studies import Look, Manifest, StudyFolder
from seatrial.store.versions import versions
from seatrial.study.entries import read_given, train_entry
from seatrial.study.protocol import Protocol, settle
from seatrial.study.spec import Given, Study, Trained
from seatrial.training.recipe import Machine


def _trial(study: Study, dataset: Dataset, protocol: Protocol) -> Trial:
    """What every entry is judged on."""
    tests = np.array([fold.in_split("test") for fold in protocol.folds])
    tested, leaked = tests.sum(0) > 0, np.zeros(len(dataset.images), bool)
    if elsewhere := [name for name, entry in study.entries.items() if isinstance(entry, Given)]:
        if not has_fixed_splits(dataset, study.split):
            raise InputError(
                f"Entry {elsewhere[0]!r} was trained elsewhere, so {study.data} must fix the splits that it used, "
                "and the study can have neither `folds` nor `hold_out`."
            )
        leaked = tested & crossing(protocol.groups.scene, dataset.images.split)[0]
        if np.array_equal(leaked, tested):
            raise InputError(f"{study.data}: entry {elsewhere[0]!r} has seen the scene of every test image.")
    truth = protocol.folds[0] if len(tests) == 1 else dataset.with_images(split=np.full(len(tested), "test", object))
    return Trial(truth, tested, leaked, protocol.groups.number, protocol.groups.sources(tested), tests.argmax(0))


def _check_ahead(study: Study, trial: Trial) -> None:
    """Say before any training what would otherwise show only at the end."""
    classes = trial.truth.classes
    for entry in study.entries.values():
        if isinstance(entry, Trained):
            Metric.parse(entry.recipe.select, classes)
    informative = Metric.parse(study.question.metric, classes).bears_on(trial.part, rare_classes(trial.truth))
    if not informative.any():
        raise InputError(f"{study.data}: the test images hold nothing on which to measure {study.question.metric}.")
    obstacle(trial.design, informative)


def _looks(manifest: Manifest, look: Look) -> int:
    """Record this look, and count the sets of runs that have been judged on these data."""
    if look not in manifest.looks:
        manifest.looks.append(look)
    earlier = [other.runs for other in manifest.looks if other.data == look.data]
    looks = max(len({tuple(runs[name]) for runs in earlier if name in runs}) for name in look.runs)
    if looks > 1:
        note(f"The seeds changed after a verdict was seen. With {looks} looks, p-values are multiplied by {looks}.")
    return looks


def _summary(study: Study, dataset: Dataset, protocol: Protocol, fingerprint: str) -> DataSummary:
    folds, sizes = protocol.folds, np.bincount(protocol.groups.scene)
    parts = {name: folds[0].in_split(name) for name in SPLITS}
    if len(folds) > 1:
        parts = {f"fold {number}": fold.in_split("test") for number, fold in enumerate(folds, 1)}
    return DataSummary(
        source="/".join(study.data.resolve().parts[-2:]),
        fingerprint=fingerprint,
        images=len(dataset.images),
        boxes=len(dataset.boxes),
        own_splits=has_fixed_splits(dataset, study.split),
        splits={name: split_makeup(dataset.take(rows)) for name, rows in parts.items()},
        repeated_scenes=int((sizes > 1).sum()),
        images_in_repeats=int(sizes[sizes > 1].sum()),
        left_out=dataset.images.path[~np.any(list(parts.values()), 0)].tolist(),
        defects=len(dataset.defects) + len(label_defects(dataset)),
    )


def run_study(study: Study, out: Path, machine: Machine) -> StudyResult:
    folder = StudyFolder(out)
    with collected_notes() as notes:
        dataset = load_sound(study.data, **study.loading)
        with claimed(out, folder.manifest_file.name):
            before = folder.read()
            protocol = settle(dataset, study.group, study.group_by, study.split, folder.split_file)
            trial = _trial(study, dataset, protocol)
            _check_ahead(study, trial)
            entries = {
                name: read_given(study, entry, trial.truth, trial.leaked)
                for name, entry in study.entries.items()
                if isinstance(entry, Given)
            }
            manifest = Manifest(
                settings=msgspec.to_builtins(asdict(study), enc_hook=str),
                data=protocol.saved.basis.data,
                versions=versions(),
                looks=before.looks if before else [],
            )
            folder.write(manifest)
            protocol.save(folder.split_file)

            for name, entry in study.entries.items():
                if isinstance(entry, Trained):
                    entries[name] = train_entry(study, name, entry, protocol.folds, trial.leaked, folder, machine)
            entries = {name: entries[name] for name in study.entries}
            looks = _looks(manifest, Look(manifest.data, {name: own.identities for name, own in entries.items()}))
            comparison = compare_boxes(
                trial,
                {name: own.test for name, own in entries.items()},
                msgspec.structs.replace(study.question, looks=looks),
                study.rules,
                {name: own.validation for name, own in entries.items() if own.validation},
            )
            comparison.notes = notes
            result = StudyResult(
                name=study.name,
                report=str(folder.report),
                comparison=comparison,
                entries={name: own.result for name, own in entries.items()},
                data=_summary(study, dataset, protocol, manifest.data),
                versions=manifest.versions,
                notes=notes,
            )
            folder.write(manifest)
            write_record(folder.results_file, result)
            write(folder.report, render(result))
    return result
