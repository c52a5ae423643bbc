"""Calls a study's arms by their labels, so that all that is found and drawn does too."""

import dataclasses

from lipschitz.store.results import Results


class ArmName(str):
    """An arm's label, which knows the arm's own name.

    Attributes:
        scope: That name, from which its colour follows.
    """

    scope: str


def arm_names(results: Results) -> dict[str, ArmName]:
    """Returns what each arm is called, by its scope. Labels that clash get the scope added."""
    arms, names = results.manifest.arms, {}
    labels = [" ".join((arm.label or arm.name).split()) for arm in arms]
    for arm, label in zip(arms, labels, strict=True):
        names[arm.name] = ArmName(label if labels.count(label) == 1 else f"{label} ({arm.name})")
        names[arm.name].scope = arm.name
    return names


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
