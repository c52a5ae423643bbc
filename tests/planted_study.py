"""A study in which each number tells which arm it belongs to, and whose names are hostile."""

import dataclasses

import numpy as np
from fake_studies import fake_study

from lipschitz import load

SCRIPT = "<script>alert(1)</script>"
FORMULA = "=1+1"
ARMS = {"my_gp": SCRIPT, "b": FORMULA, "c": "real data"}
LABELS = list(ARMS.values())
FRAME_STEPS = [0, 5, 10]
SEEDS = 3
_TRIALS = [(1, 1), (1, 2), (2, 1), (2, 2)]
_LOGGED = ["critic_gap", "input_gradient_norm", "generator_raw_w1"]
_LOGGED += ["lipschitz_lower", "lipschitz_upper"]


def owner(value):
    """Returns the arm whose numbers lie where this one does: in the 100s, 200s or 300s."""
    return LABELS[int(abs(value) // 100) - 1] if abs(value) >= 100 else None


def planted_study(columns=(SCRIPT, FORMULA), path="study"):
    """Each arm has three compared runs and four trials. Real data's numbers are all under 100."""
    bases = {arm: 100.0 * place for place, arm in enumerate(ARMS, 1)}
    finals = {arm: base + np.arange(SEEDS + len(_TRIALS)) for arm, base in bases.items()}
    results = fake_study(
        finals,
        columns,
        path,
        logged=lambda arm, seed: dict.fromkeys(_LOGGED, bases[arm] + seed),
        baselines={"one Gaussian": {"w1": [3, 3, 3]}},
        title=f"{SCRIPT} {FORMULA}",
    )
    runs = []
    for run in results.manifest.runs:
        _plant(results.folder.run(run.run), bases[run.arm], run.seed, len(columns))
        if run.seed >= SEEDS:
            swept = dict(zip(("A.x", "A.y"), _TRIALS[run.seed - SEEDS], strict=True))
            run = dataclasses.replace(run, phase="tune", seed=SEEDS, swept=swept)
        runs.append(run)
    arms = [dataclasses.replace(arm, label=ARMS[arm.name]) for arm in results.manifest.arms]
    results.folder.write_manifest(dataclasses.replace(results.manifest, runs=runs, arms=arms), {})
    return load(path)


def _plant(folder, base, seed, width):
    log = folder.open_log(["w1", *_LOGGED], 0)
    for step in (0, 5, 10):
        log.append({"step": step} | dict.fromkeys(["w1", *_LOGGED], base + seed + 10 - step))
    log.close()

    # The nth arm has n negative rows, so that its histogram is its own too.
    samples = base + np.random.RandomState(seed).uniform(size=(9, width))
    samples[: int(base // 100)] *= -1
    arrays = {
        "samples": samples,
        "nearest_distances": np.array([[base, base + 1], [1, 2]]),
        "slopes": np.full((3, 4), base),
        "layer_gradient_norms": base + np.arange(2),
        "weight_edges": base + np.arange(4),
    }
    if width == 2:
        surface = base + np.arange(9.0).reshape(3, 3)
        arrays |= {"surface": surface, "surface_slopes": surface}
        arrays["surface_corners"] = np.array([[-3, -3], [3, 3]])
    folder.write_snapshot(folder.snapshot() | arrays)
    folder.write_frames({step: samples + step * np.sign(samples) for step in FRAME_STEPS})
