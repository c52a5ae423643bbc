"""What a study's arms and conditions are called, in all that is found and drawn."""

import dataclasses
import re
from typing import Any

from pylatexenc.latex2text import LatexNodes2Text

from lipschitz.store.results import Results
from lipschitz.text import assignments, short

# How a label marks mathematics. Dollar signs cannot, since they also occur in plain text.
MATHEMATICS = re.compile(r"\\\((.+?)\\\)")


class ArmName(str):
    """An arm's label, which knows the arm's own name.

    Attributes:
        scope: That name, from which its colour follows.
        as_written: The label with its mathematics in LaTeX, where it has plain characters itself.
    """

    scope: str
    as_written: str


def arm_names(results: Results) -> dict[str, ArmName]:
    """Returns what each arm is called, by its scope. Labels that clash get the scope added."""
    written = {arm.name: " ".join((arm.label or arm.name).split()) for arm in results.manifest.arms}
    labels = {scope: _plain(label) or scope for scope, label in written.items()}
    names = {}
    for scope, label in labels.items():
        suffix = f" ({scope})" if list(labels.values()).count(label) > 1 else ""
        names[scope] = ArmName(label + suffix)
        names[scope].scope = scope
        names[scope].as_written = written[scope] + suffix
    return names


def _plain(label: str) -> str:
    """Returns a label with characters such as a Greek letter in place of its mathematics."""
    text = MATHEMATICS.sub(lambda marked: LatexNodes2Text().latex_to_text(marked[0]), label)
    return " ".join(text.split())


def labelled(results: Results) -> Results:
    """Returns the same results, with each arm under its label."""
    manifest, names = results.manifest, {k: str(x) for k, x in arm_names(results).items()}
    if all(scope == label for scope, label in names.items()):
        return results
    renamed = dataclasses.replace(
        manifest,
        arms=[dataclasses.replace(arm, name=names[arm.name]) for arm in manifest.arms],
        runs=[dataclasses.replace(run, arm=names[run.arm]) for run in manifest.runs],
        focus=manifest.focus and names[manifest.focus],
    )
    return Results(results.path, renamed, results.dropped)


def briefs(points: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Names sets of values in the fewest words that tell them apart."""
    shared = {
        key: {k: v for k, v in point.items() if "/" not in k} for key, point in points.items()
    }
    for names in (
        {key: brief(values) for key, values in shared.items()},
        {key: assignments(values) for key, values in points.items()},
    ):
        if len(set(names.values())) == len(names):
            return names
    return {key: key for key in points}


def brief(values: dict[str, Any]) -> str:
    """Returns "GradientPenalty, weight 10": a class by its name, and a value after its own."""
    return ", ".join(
        value
        if isinstance(value, str) and value[:1].isupper() and value != "None"
        else f"{key.rpartition('.')[2].replace('_', ' ')} {short(value)}"
        for key, value in values.items()
    )
