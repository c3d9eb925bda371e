from typing import Unpack

from seatrial.api.html import html_target, write_page
from seatrial.auditing.findings import Audit, examine
from seatrial.auditing.groups import group_names, groups_of
from seatrial.auditing.repeats import find_repeats
from seatrial.data.loading import Data, LoadOptions, load_as_is
from seatrial.files import PathLike
from seatrial.messages import InputError, collected_notes, note


def audit(
    data: Data,
    *,
    group: str | None = None,
    group_by: str | None = None,
    size: int = 640,
    html: PathLike | None = None,
    **options: Unpack[LoadOptions],
) -> Audit:
    """Say what a data set is made of, what is wrong in it, and which images show one scene."""
    if size < 1:
        raise InputError("--size is the long side of a training image, in pixels.")
    target = html_target(html)
    with collected_notes() as notes:
        dataset = load_as_is(data, **options)
        names = group_names(dataset, group, group_by)
        if not any(dataset.images.file):
            note("The pictures are not at hand, so repeated scenes cannot be found. Give their folder with --images.")
        repeats = find_repeats(dataset)
        result = examine(dataset, groups_of(names, repeats.scene), repeats.unreadable, size, notes)
    if target:
        from seatrial.reporting.gallery import twins_of

        write_page(target, "audit_page", result, twins_of(dataset, result))
    return result
