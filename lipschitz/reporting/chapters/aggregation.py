"""Loss aggregation: what each convention does to an update, and each fault to training."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis import conventions, faults
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.faults import FaultEffect
from lipschitz.measures import Measure
from lipschitz.reporting import aggregation_words, audit_report, rows
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph, Points, Table
from lipschitz.reporting.drawings import aggregation as drawings
from lipschitz.reporting.drawings.marks import Element
from lipschitz.text import count, listing

_MOST_SETTINGS = 6


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the chapter, if the study has an audit or trains with and without a fault."""
    audit, effects = study.audit, faults.effects(study)
    if audit is None and not effects:
        return
    yield Heading("Loss aggregation", new_page=True)
    if audit is not None:
        yield Paragraph(audit_report.METHOD)
        yield _conventions(audit)
        yield audit_report.factor_figure(audit, "aggregation", study.arms)
    if audit is not None and effects:  # without an audit, these are on page one
        yield Points(aggregation_words.of_training(effects, study.measure))
    if effects:
        yield _effects(effects, study.measure)


def effect_figure(study: Comparison, effects: list[FaultEffect]) -> Figure:
    """Draws each seed's change, with a row for each fault and a panel for each setting."""
    settings = list(dict.fromkeys(effect.setting for effect in effects))[:_MOST_SETTINGS]
    data = rows.joined(
        rows.part(
            effect.arm,
            Element.FINAL,
            panel=effect.setting,
            fault=effect.fault,
            run=_run_names(study, effect),
            seed=effect.change.index,
            value=effect.change,
        )
        for effect in effects
        if effect.setting in settings
    )
    label = f"change of final {study.measure.label}"
    small = 0.1
    unit = ""
    if faults.is_relative(study.measure):
        label += " (%)"
        small = 10
        unit = "%"
    draw = functools.partial(
        drawings.fault_effects, arms=study.arms, measure=study.measure, label=label, small=small
    )
    replicas = faults.trained_replicas(study)
    caption = (
        f"What each fault does to training on {listing(replicas)} replicas. A marker is one seed's "
        f"final {study.measure.label}, relative to the same seed with the right aggregation; to "
        f"the {'right' if study.measure.lower_is_better else 'left'} is worse. A cross on the edge "
        "means that a run diverged. Each panel has its own scale, which is logarithmic beyond "
        f"{small}{unit} where changes are large."
    )
    return Figure("summary", data, draw, caption)


def _run_names(study: Comparison, effect: FaultEffect) -> list[str]:
    runs = study.cell(effect.condition, effect.arm).set_index("seed")["run"]
    return [rows.run_name(study, runs[seed]) for seed in effect.change.index]


def _conventions(audit: pd.DataFrame) -> Table:
    found = conventions.table(audit)
    columns = dict(zip(audit_report.FACTORS, ("Logged", "Scale", "Cosine", "Lambda"), strict=True))
    table = found[["description", *columns]].rename(
        columns={"description": "Each replica"} | columns
    )
    table["Wrong"] = np.select(
        [found["passed"], found["wrong_update"]], ["nothing", "update"], "log"
    )
    caption = (
        f"The conventions on R = {count(audit['replicas'].max(), 'replica')} with a global batch "
        f"of B = {audit['batch_size'].iloc[0]}: the logged loss, the critic's gradient and the "
        "penalty's weight, relative to one device, as medians over the arms. A convention that is "
        "wrong only in its log trains as the right one does. One that concerns a layer which these "
        "networks lack, such as batch norm, gets nothing wrong here. audit.csv has every figure."
    )
    return Table("conventions", table.rename_axis("Name").reset_index(), caption)


def _effects(effects: list[FaultEffect], measure: Measure) -> Table:
    def spread(values: pd.Series) -> float:
        return float(values.std()) if np.isfinite(values).all() else np.inf

    table = [
        {
            "Setting": effect.setting,
            "Fault": effect.fault,
            "Arm": effect.arm,
            measure.label: measure.sign * effect.faulty.median(),
            f"Right {measure.label}": measure.sign * effect.right.median(),
            "SD": spread(effect.faulty),
            "Right SD": spread(effect.right),
            "Diverged": effect.diverged,
            "Dead": effect.dead,
            "Right dead": effect.right_dead,
            "p": effect.p,
            "Verdict": effect.verdict.value,
        }
        for effect in effects
    ]
    caption = (
        f"The median final {measure.label} and its standard deviation over seeds, under each "
        "fault and with the right aggregation, and the number of critics that ended dead. The "
        "paired tests are corrected within a setting."
    )
    return Table("faults", pd.DataFrame(table), caption)
