"""What to do next, from a study's evidence. Faults of training come first, since no number of seeds mends them."""

from seatrial.evaluation.learning import LearningCurve
from seatrial.messages import pluralise
from seatrial.metrics.measures import metric_sign
from seatrial.reporting.sentences import join_names, leading_pairs, metric_label, rank_entries, settling_sentence
from seatrial.reporting.study_tables import average, count_test_boxes, scored_classes
from seatrial.store.results import EntryResult, StudyResult
from seatrial.store.runs import Outcome

UNLEARNED_MAP50 = 0.1
_LAST_SHARE = 0.2
_MIN_LATE_GAIN = 0.01
_MIN_RELATIVE_LATE_GAIN = 0.05
_MANY_TINY_BOXES = 0.2
_MIN_TEST_BOXES = 5


def _was_still_improving(training: Outcome) -> bool:
    """Whether the last fifth of the epochs added clearly to the best validation mAP50 before them."""
    scores = [epoch.validation.get("map50") or 0 for epoch in training.history if epoch.validation]
    if len(scores) < len(training.history) and len(scores) < 2:
        return False
    cut = len(scores) - max(round(_LAST_SHARE * len(scores)), 1)
    before = max(scores[:cut], default=0)
    return max(scores[cut:]) - before > max(_MIN_LATE_GAIN, _MIN_RELATIVE_LATE_GAIN * before)


def _advise_on_epochs(result: StudyResult) -> list[str]:
    improving = {
        name: [_was_still_improving(run.training) for run in entry.runs if run.training]
        for name, entry in result.entries.items()
    }
    names = [name for name, flags in improving.items() if flags and 2 * sum(flags) >= len(flags)]
    if not names:
        return []
    flags = [flag for name in names for flag in improving[name]]
    return [
        f"Train for longer. {sum(flags)} of the {pluralise(len(flags), 'run')} of {join_names(names)} were still "
        "improving in their last fifth, so this partly compares how fast they learn."
    ]


def _advise_on_size(result: StudyResult) -> list[str]:
    """The audit was made at the smallest size of any entry. That matters only if the best one has it."""
    fitted = result.data.audit.at_resolution
    settings = result.entries[rank_entries(result.comparison)[0]].settings
    tiny_share = fitted.share_under_8_px or 0
    if settings.get("size") != fitted.size or settings.get("slice") or tiny_share < _MANY_TINY_BOXES:
        return []
    return [
        f"Try a larger `size`, or train on tiles with `slice`. At {fitted.size} px, {tiny_share:.0%} of the objects "
        "are under 8 px across, which is less than one cell of a detector's finest grid."
    ]


def _list_unlearned_classes(result: StudyResult, entry: EntryResult) -> list[str]:
    def is_unlearned(name: str) -> bool:
        ap50 = average(run.test.classes[name].map50 for run in entry.runs) or 0
        return count_test_boxes(result, name) >= _MIN_TEST_BOXES and ap50 < UNLEARNED_MAP50

    return list(filter(is_unlearned, scored_classes(result)))


def _advise_on_classes(result: StudyResult) -> list[str]:
    best = rank_entries(result.comparison)[0]
    entry = result.entries[best]
    if (average(run.test.map50 for run in entry.runs) or 0) < UNLEARNED_MAP50:
        remedy = "start from pretrained `weights`" if entry.settings.get("weights") == "none" else "check the recipe"
        return [f"Even {best} has hardly learned: its mAP50 is under {UNLEARNED_MAP50}. Train for longer, or {remedy}."]
    classes = result.data.audit.classes
    unlearned = [f"{name} ({pluralise(classes[name].boxes, 'box')})" for name in _list_unlearned_classes(result, entry)]
    if not unlearned:
        return []
    return [
        f"{best} has not learned {join_names(unlearned)}: each has an AP50 under {UNLEARNED_MAP50}. If longer training "
        "or a larger size does not mend that, label more scenes of them, and check their labels with `seatrial review`."
    ]


def describe_learning_curve(curve: LearningCurve, metric: str) -> str:
    gain = curve.doubling[metric]
    so_far = f"Up to {curve.train_images[-1]:,.0f} training images, each doubling has changed {metric_label(metric)}"
    if gain.value is None or gain.low is None or gain.high is None:
        return f"{so_far} by {gain.value or 0:+.3f}, but there are too few test groups for an interval."
    measured = f"{so_far} by {gain.value:+.3f} (95% interval {gain.low:+.3f} to {gain.high:+.3f})."
    helps = gain.low > 0 if metric_sign(metric) > 0 else gain.high < 0
    if helps:
        return f"More labels would help. {measured} Expect the next to give that or somewhat less, as curves flatten."
    return f"It is not shown that more labels would help. {measured}"


def _advise_on_labels(result: StudyResult) -> list[str]:
    ranks = {name: rank for rank, name in enumerate(rank_entries(result.comparison))}
    curves = sorted(result.learning_curves, key=lambda curve: ranks[curve.entries[-1]])
    return [describe_learning_curve(curve, result.comparison.metric) for curve in curves[:1]]


def _advise_on_certainty(result: StudyResult) -> list[str]:
    comparison = result.comparison
    owned = result.data.audit.groups
    can_fold = comparison.folds == 1 and owned > comparison.groups and all(e.settings for e in result.entries.values())
    folds = f"`folds = 5` under `[split]` would test on all {owned:,} of your groups, not {comparison.groups:,}"
    if comparison.no_verdict:
        return [f"{folds}."] if can_fold else []
    pair = next((pair for pair in leading_pairs(comparison) if pair.to_settle), None)
    if not pair or not pair.to_settle:
        return []
    sentences = [f"{pair.a} against {pair.b} is undecided. {settling_sentence(pair)}"]
    needs = pair.to_settle
    wanted = None
    if needs.more_groups:
        wanted = comparison.groups + needs.more_groups
    elif needs.times_both and not needs.more_seeds:
        wanted = comparison.groups * needs.times_both
    if can_fold and wanted:
        sentences.append(f"{folds}." if wanted <= owned else f"That is more scenes than you have, but {folds}.")
    return [" ".join(sentences)]


def list_next_steps(result: StudyResult) -> list[str]:
    advisers = (_advise_on_epochs, _advise_on_size, _advise_on_classes, _advise_on_labels, _advise_on_certainty)
    return [step for advise in advisers for step in advise(result)]
