"""An audit in words. Each sentence says what was searched and what was found, and no more."""

from seatrial.auditing.findings import Audit
from seatrial.messages import abbreviate, pluralise
from seatrial.reporting.audit_tables import name_held_out_images

_MAX_LISTED = 20


def describe_makeup(audit: Audit) -> str:
    text = (
        f"{pluralise(audit.images, 'image')} and {pluralise(audit.boxes, 'box')}. "
        f"Labelled as empty: {audit.empty_images:,}. Without a label file: {audit.unlabelled_images:,}."
    )
    if audit.imbalance_ratio is not None and len(audit.classes) > 1:
        text += f" The imbalance ratio is {audit.imbalance_ratio:.1f}."
    return text


def _describe_scope(audit: Audit) -> str:
    if audit.searched is None:
        return "Whether the pictures were searched for repeats is not on record."
    if not audit.searched:
        return "The pictures were not searched for repeats."
    if audit.search and audit.search.images < audit.images:
        return f"Only {audit.search.images:,} of the {audit.images:,} pictures could be searched for repeats."
    return "The pictures were searched for repeats."


def describe_repeats(audit: Audit) -> str:
    search = audit.search
    sentences = [_describe_scope(audit)]
    if audit.repeats:
        repeated = sum(map(len, audit.repeats))
        sentences.append(f"{repeated:,} images lie in {pluralise(len(audit.repeats), 'repeated scene')}.")
    elif audit.searched:
        sentences.append("None was found.")
    if search and search.links:
        copies = "1 copy" if search.copies == 1 else f"{search.copies:,} copies"
        overlaps = pluralise(search.overlaps, "overlap")
        sentences.append(f"They are linked by {copies}, {overlaps} and {pluralise(search.look_alikes, 'look-alike')}.")
    if search and search.copies:
        sentences.append(f"Without the copies there would be {pluralise(audit.images - search.copies, 'image')}.")
    return " ".join(sentences)


def describe_groups(audit: Audit) -> str:
    if audit.groups == audit.images:
        return "Each image is a group of its own."
    text = f"The images form {pluralise(audit.groups, 'group')}, from {abbreviate(audit.group_sources, 4)}."
    sizes = audit.group_sizes
    if sizes and audit.groups > 1:
        text += f" The largest has {sizes.images[0]:,} images, and all are worth {sizes.effective:,.1f} equal groups."
        if sizes.with_boxes and audit.empty_images + audit.unlabelled_images:
            text += f" With boxes there are {sizes.with_boxes:,}, worth {sizes.effective_with_boxes:,.1f}."
    return text


def describe_leaks(audit: Audit) -> list[str]:
    """No sentence where there is one split or none, since nothing could leak."""
    sentences = []
    if audit.leaks:
        sentences.append(f"Found across splits: {pluralise(len(audit.leaks), 'scene')}.")
    elif audit.searched and len(audit.splits) > 1:
        sentences.append("No repeat was found across splits.")
    leaked = sum(pair.relation != "no repeat found" for pair in audit.nearest_training)
    if leaked:
        held_out = pluralise(len(audit.nearest_training), f"{name_held_out_images(audit)} image")
        sentences.append(f"Training has the scene of {leaked:,} of the {held_out}.")
    if audit.groups_across_splits != len(audit.leaks):
        sentences.append(f"Groups in more than one split: {audit.groups_across_splits:,}.")
    return [" ".join(sentences)] if sentences else []


def list_findings(audit: Audit) -> list[str]:
    """The lines that follow the tables in a terminal."""
    lines = [describe_makeup(audit), describe_repeats(audit), describe_groups(audit), *describe_leaks(audit)]
    lines += [f"  {abbreviate(leak, 4)}" for leak in audit.leaks[:_MAX_LISTED]]
    lines.append(f"Defects: {len(audit.defects):,}.")
    fatal_first = sorted(audit.defects, key=lambda defect: not defect.fatal)
    lines += [f"  {defect}" for defect in fatal_first[:_MAX_LISTED]]
    if max(len(audit.defects), len(audit.leaks)) > _MAX_LISTED:
        lines.append("The JSON output lists them all.")
    return lines
