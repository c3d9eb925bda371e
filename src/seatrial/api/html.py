"""The `html` option of `audit`, `score` and `compare`."""

from pathlib import Path
from typing import Any

from seatrial.files import PathLike, optional_path, require_replaceable, write


def html_target(html: PathLike | None) -> Path | None:
    require_replaceable(target := optional_path(html), (".html",), (b'content="seatrial"',))
    return target


def write_page(target: Path | None, kind: str, *content: Any) -> None:
    """`kind` names a function of `reporting.pages`, whose charts take a second to import."""
    if target:
        from seatrial.reporting import pages
        from seatrial.reporting.rendering import render

        write(target, render(getattr(pages, kind)(*content)))
