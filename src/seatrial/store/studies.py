"""The folder of a study."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from seatrial.files import write_record
from seatrial.records import Record
from seatrial.store.format import FORMAT, read_versioned
from seatrial.store.runs import RunFolder, RunRecord


class Look(Record):
    """One time that verdicts were shown."""

    data: str
    runs: dict[str, list[str]]
    """For each entry, what identifies its runs."""


class Manifest(Record, kw_only=True):
    format: int = FORMAT
    settings: dict[str, Any]
    """The study file, with every default filled in."""
    data: str
    """The fingerprint of the data set."""
    versions: dict[str, str]
    looks: list[Look]


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @property
    def manifest_file(self) -> Path:
        return self.path / "manifest.json"

    @property
    def split_file(self) -> Path:
        return self.path / "split.json"

    @property
    def results_file(self) -> Path:
        return self.path / "results.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def gallery_file(self) -> Path:
        return self.path / "gallery.json"

    @property
    def deployed(self) -> Path:
        return self.path / "deploy.safetensors"

    @property
    def costs_file(self) -> Path:
        return self.path / "costs.json"

    def read(self) -> Manifest | None:
        return read_versioned(self.manifest_file, Manifest) if self.manifest_file.is_file() else None

    def write(self, manifest: Manifest) -> None:
        write_record(self.manifest_file, manifest)

    def runs(self) -> Iterator[tuple[RunFolder, RunRecord]]:
        for path in sorted(self.path.glob("runs/*")):
            if record := RunFolder(path).read():
                yield RunFolder(path), record

    def place_for(self, record: RunRecord) -> RunFolder:
        key = hashlib.sha256(msgspec.json.encode(record)).hexdigest()[:10]
        return RunFolder(
            self.path / "runs" / f"{re.sub(r'[^A-Za-z0-9+]+', '-', record.model)[:60]}-seed{record.seed}-{key}"
        )
