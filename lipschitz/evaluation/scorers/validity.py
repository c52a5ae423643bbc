"""Whether generated rows obey the rules between a table's columns."""

import numpy as np

from lipschitz.evaluation.scorers.tables import TableScorer
from lipschitz.measures import share


class ValidShare(TableScorer):
    """Takes the generator's rows as they come, where `sample` would draw the invalid ones again."""

    measures = (
        share(
            "valid_share",
            "valid share",
            lower_is_better=False,
            costly=True,
            headline=True,
            meaning="The share of generated rows that obey the rules between the table's columns, "
            "before any is drawn again. It is 1 for real data, and also for one repeated row.",
        ),
    )

    def applies(self) -> bool:
        return super().applies() and bool(self.dataset.space.rules.checks)

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        space = self.dataset.space
        rows = space.with_label(self.in_own_units(samples), self.labels(len(samples)))
        return {"valid_share": float(space.rules.obeyed(rows).mean())}
