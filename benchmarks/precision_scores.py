"""Whether bfloat16 changes the confirmed scores: the quickstart's penalty in both precisions."""

from collections.abc import Iterator
from pathlib import Path

from scipy import stats

import lipschitz

_PRECISIONS = ["float32", "bfloat16"]


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each precision, and one for their difference within a seed."""
    bindings = [
        "Study.arms = ['gp']",
        f"Study.conditions = {{'Training.precision': {_PRECISIONS}}}",
        "Training.evaluate_every = 2000",
    ]
    results = lipschitz.run("quickstart", bindings, scratch / "out").results
    scores = results.pivot(index="seed", columns="condition", values="w1_debiased")
    single, half = (scores[f"Training.precision={precision}"] for precision in _PRECISIONS)
    for name, values in {"float32": single, "bfloat16": half, "difference": half - single}.items():
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        yield {
            "Debiased W1": name,
            "Seeds": len(values),
            "Mean": values.mean(),
            "95% interval, from": low,
            "95% interval, to": high,
        }
