"""Loss aggregation: what each convention does to an update, and each fault to training."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis import conventions, faults
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.faults import Harm
from lipschitz.reporting import audit_report, style
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph, Table
from lipschitz.text import count, listing

_MOST_SETTINGS = 6


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the chapter, if the study has an audit or trains with and without a fault."""
    audit, harms = study.audit, faults.harms(study)
    if audit is None and not harms:
        return
    yield Heading("Loss aggregation", new_page=True)
    if audit is not None:
        yield Paragraph(audit_report.METHOD)
        yield _conventions(audit)
        yield audit_report.factor_figure(audit, "aggregation", study.arms)
    if harms:
        yield _harms(harms)


def harm_figure(study: Comparison, harms: list[Harm]) -> Figure:
    """Draws each seed's change of W1, with a row for each fault and a panel for each setting."""
    settings = list(dict.fromkeys(harm.setting for harm in harms))[:_MOST_SETTINGS]
    names = list(dict.fromkeys(harm.fault for harm in harms))
    axes = style.panels(len(settings), 0.9 + 0.33 * len(names), most_columns=3, sharey=True)
    offsets = dict(zip(study.arms, np.linspace(-0.5, 0.5, len(study.arms) + 2)[1:], strict=False))
    for panel, setting in zip(axes, settings, strict=True):
        panel.axvline(0, **style.REFERENCE)
        for harm in (harm for harm in harms if harm.setting == setting):
            y, colour = (
                names.index(harm.fault) + offsets[harm.arm],
                style.colour(study.arms, harm.arm),
            )
            finite = harm.change[np.isfinite(harm.change)]
            marker = style.marker(study.arms, harm.arm)
            panel.plot(finite, [y] * len(finite), marker, color=colour, alpha=0.7, mew=0)
            if len(finite) < len(harm.change):
                (cross,) = panel.plot(
                    1, y, "x", color=colour, transform=panel.get_yaxis_transform()
                )
                cross.set(clip_on=False, in_layout=False)
        for row in range(1, len(names), 2):
            panel.axhspan(row - 0.5, row + 0.5, color=style.STRIPE, zorder=0, lw=0)
        if max(map(abs, panel.get_xlim())) > 100:
            panel.set_xscale("symlog", linthresh=10)
            panel.xaxis.set_major_formatter(style.plain_tick)
        panel.set(title=style.wrapped(setting), ylim=(len(names) - 0.5, -0.5))
        panel.set_yticks(range(len(names)), names)
    style.label(axes, "change of final W1 (%)", "")
    style.legend(style.figure_of(axes), study.arms, "right aggregation")
    replicas = sorted({study.record(run).replicas for run in study.runs["run"]})
    caption = (
        f"What each fault does to training on {listing(replicas)} replicas. A marker is one seed's "
        "final W1, relative to the same seed with the right aggregation; to the right is worse. A "
        "cross on the edge means that a run diverged. Each panel has its own scale, which is "
        "logarithmic beyond 10% where changes are large."
    )
    return Figure("summary", style.figure_of(axes), caption)


def _conventions(audit: pd.DataFrame) -> Table:
    rows = conventions.table(audit)
    columns = dict(zip(audit_report.FACTORS, ("Logged", "Scale", "Cosine", "Lambda"), strict=True))
    table = rows[["description", *columns]].rename(
        columns={"description": "Each replica"} | columns
    )
    table["Wrong"] = np.select([rows["passed"], rows["wrong_update"]], ["nothing", "update"], "log")
    caption = (
        f"The conventions on R = {count(audit['replicas'].max(), 'replica')} with a global batch "
        f"of B = {audit['batch_size'].iloc[0]}: the logged loss, the critic's gradient and the "
        "penalty's weight, relative to one device, as medians over the arms. A convention that is "
        "wrong only in its log trains as the right one does. audit.csv has every figure."
    )
    return Table("conventions", table.rename_axis("Name").reset_index(), caption)


def _harms(harms: list[Harm]) -> Table:
    def spread(values: pd.Series) -> float:
        return float(values.std()) if np.isfinite(values).all() else np.inf

    rows = [
        {
            "Setting": harm.setting,
            "Fault": harm.fault,
            "Arm": harm.arm,
            "W1": harm.faulty.median(),
            "Right W1": harm.right.median(),
            "SD": spread(harm.faulty),
            "Right SD": spread(harm.right),
            "Diverged": int(np.isinf(harm.faulty).sum()),
            "p": harm.p,
            "Verdict": harm.verdict,
        }
        for harm in harms
    ]
    caption = (
        "The median final W1 and its standard deviation over seeds, under each fault and with the "
        "right aggregation. The paired tests are corrected for all rows of the same setting."
    )
    return Table("faults", pd.DataFrame(rows), caption)
