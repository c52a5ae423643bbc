"""What an audit finds, and how that is printed."""

import dataclasses

import pandas as pd

from lipschitz.checks.diagnosis import Cause
from lipschitz.text import count


@dataclasses.dataclass
class Findings:
    """What the checks have found so far. `StepAudit` says what each list holds."""

    faults: list[Cause] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    checked: list[str] = dataclasses.field(default_factory=list)
    not_checked: list[str] = dataclasses.field(default_factory=list)

    def fail(self, problem: str, fix: str) -> None:
        """Adds a fault that is no convention of aggregating."""
        self.faults.append(Cause("", problem, fix))


@dataclasses.dataclass(frozen=True, repr=False)
class StepAudit:
    """The outcome of an audit. Printing it gives all of this, and each fault with its fix.

    Attributes:
        table: A row for each number of replicas: `logged_factor`, `gradient_scale`,
            `gradient_cosine`, `lambda_factor`, `effective_lambda`, `generator_scale`, `passed`, and
            the `convention`, `problem` and `fix` of its faults, joined if there are several.
        faults: Those on the most replicas that have any, each with those three attributes.
        notes: What is no fault, but worth knowing.
        checked: What the audit recognised in the step, and found right.
        not_checked: What it could not recognise or measure. A pass says nothing about these.
    """

    table: pd.DataFrame
    faults: tuple[Cause, ...] = ()
    notes: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether no fault was found, on any number of replicas."""
        return bool(self.table["passed"].all())

    def __repr__(self) -> str:
        numbers = self.table.drop(columns=["convention", "problem", "fix"])
        lines = [numbers.to_string(index=False, float_format="{:.4g}".format, na_rep="-")]
        lines += [f"Checked: {fact}." for fact in self.checked]
        lines += [f"Not checked: {gap}." for gap in self.not_checked]
        lines += [f"Note: {note}" for note in self.notes]
        if self.passed:
            lines.append("The step computes the same on any of these numbers of replicas.")
        for fault in self.faults:
            name = f" ({fault.convention})" if fault.convention else ""
            lines += [f"On {self._where(fault)}, {fault.problem}{name}.", f"Fix: {fault.fix}"]
        return "\n".join(lines)

    def _where(self, fault: Cause) -> str:
        shows = self.table["problem"].str.contains(fault.problem, regex=False)
        if shows.all():
            return "any number of replicas"
        return count(self.table.loc[shows, "replicas"].max(), "replica")
