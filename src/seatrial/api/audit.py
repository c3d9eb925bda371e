from typing import Unpack

from seatrial.auditing.findings import Audit, examine
from seatrial.auditing.groups import group_names, groups_of
from seatrial.auditing.repeats import find_repeats
from seatrial.data.loading import Data, LoadOptions, load_as_is
from seatrial.messages import InputError, collected_notes, note


def audit(
    data: Data,
    *,
    group: str | None = None,
    group_by: str | None = None,
    size: int = 640,
    **options: Unpack[LoadOptions],
) -> Audit:
    """Say what a data set is made of, what is wrong in it, and which images show one scene."""
    if size < 1:
        raise InputError("--size is the long side of a training image, in pixels.")
    with collected_notes() as notes:
        dataset = load_as_is(data, **options)
        names = group_names(dataset, group, group_by)
        if not any(dataset.images.file):
            note("The pictures are not at hand, so repeated scenes cannot be found. Give their folder with --images.")
        repeats = find_repeats(dataset)
        counted = dataset.with_boxes(dataset.boxes.take(dataset.boxes.counted))
        return examine(counted, groups_of(names, repeats.scene), repeats.unreadable, size, notes)
