from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seatrial.extras import require
from seatrial.files import PathLike, absolute
from seatrial.messages import as_toml_key, collect_notes, spell_options
from seatrial.options.keywords import takes_options
from seatrial.options.machine import MachineOptions
from seatrial.records import with_notes
from seatrial.store.locking import lock_folder
from seatrial.store.results import StudyResult
from seatrial.store.studies import StudyFolder
from seatrial.study.judge import judge
from seatrial.study.planning import StudyPlan, plan_study
from seatrial.study.prepare import prepare
from seatrial.study.publish import choose_target, open_folder, publish
from seatrial.study.study_file import read_study
from seatrial.study.train import train
from seatrial.training.recipe import choose_default_preset


@takes_options()
def run(
    study: PathLike,
    out: PathLike | None = None,
    *,
    plan: bool = False,
    data: PathLike | None = None,
    seeds: Sequence[int] | None = None,
    settings: Mapping[str, Any] | None = None,
    ray: str | None = None,
    machine: MachineOptions,
) -> StudyResult | StudyPlan:
    """Train every entry of a study file over its seeds, compare them and write the report.

    The study folder is `NAME.study` in the working folder unless `out` names one. Running again does only what is
    missing or changed. `data` and `seeds` overrule the file, and so do `settings` in every entry. With `plan`,
    nothing is trained or written, and the result is a `StudyPlan`.
    """
    if ray:
        require("ray")
    top_keys: dict[str, Any] = {}
    if data:
        top_keys["data"] = absolute(data)
    if seeds:
        top_keys["seeds"] = seeds
    command_options = ("out", "ray", *MachineOptions.__struct_fields__)
    with collect_notes() as notes, spell_options(as_toml_key, unless=command_options):
        file = Path(study).expanduser()
        folder = StudyFolder(Path(out or f"{file.stem}.study").expanduser())
        preset = choose_default_preset(record for _, record in folder.list_runs())
        spec = read_study(file, top_keys, dict(settings or {}), preset)
        if plan:
            context = prepare(spec, folder)
            choose_target(context)
            return with_notes(plan_study(context, machine), notes)
        with lock_folder(folder.path, folder.manifest_file.name):
            context = prepare(spec, folder)
            open_folder(context)
            runs = train(context, machine, ray)
            return publish(context, runs, judge(context, runs), machine.device)
