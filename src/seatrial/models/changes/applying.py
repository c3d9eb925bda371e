"""From a name such as `yolo11n+p2+mcattn:last2` to a plan."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

from seatrial.messages import InputError, suggest
from seatrial.models.changes.change import Change
from seatrial.models.own_code import offered
from seatrial.models.yolo.plan import Plan
from seatrial.models.yolo.tables import plan_of


@cache
def built_in() -> dict[str, Change]:
    modules = (import_module(f"{__package__}.{one.name}") for one in pkgutil.iter_modules([str(Path(__file__).parent)]))
    return {name: change for module in modules for name, change in getattr(module, "CHANGES", {}).items()}


def changes_in(name: str, code: Path | None) -> list[tuple[str, str, Change]]:
    """Each change's name and form, in the order in which they apply. How the user ordered them has no say."""
    known, found = built_in() | offered(code, "CHANGES"), {}
    for word in name.split("+")[1:]:
        key, _, form = word.partition(":")
        if key not in known:
            raise InputError(f"Unknown change {key!r} in {name}.{suggest(key, known)}")
        if form and form not in known[key].forms:
            forms = known[key].forms
            raise InputError(f"+{key} has no form {form!r}.{suggest(form, forms) if any(forms) else ''}")
        if key in found:
            raise InputError(f"{name} has +{key} twice.")
        found[key] = key, form or known[key].forms[0], known[key]
    return sorted(found.values(), key=lambda one: (not one[2].early, one[0]))


def changed_plan(name: str, code: Path | None) -> Plan:
    plan = plan_of(name.partition("+")[0])
    for plan.editor, form, change in changes_in(name, code):
        if change.families and plan.family not in change.families:
            raise InputError(f"+{plan.editor} is for {' and '.join(change.families)}, not for {plan.family}.")
        change.apply(plan, form)
        plan.prune()
    return plan
