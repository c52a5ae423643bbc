"""Study folders with chosen results, written through the store without any training."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import pandas as pd

from lipschitz.data import summary
from lipschitz.data.space import Space
from lipschitz.data.splitting import Splitting
from lipschitz.evaluation.scorers.closeness import Closeness
from lipschitz.evaluation.scorers.copying import Copying
from lipschitz.evaluation.scorers.dead_critic import DeadCritic
from lipschitz.evaluation.scorers.debiased import Debiased
from lipschitz.evaluation.scorers.images import ImageScores
from lipschitz.evaluation.scorers.modes import ModeCounts
from lipschitz.evaluation.scorers.neighbourhoods import Neighbourhoods
from lipschitz.evaluation.scorers.reach import Reach
from lipschitz.evaluation.scorers.transport import TransportScores
from lipschitz.evaluation.scorers.w1 import W1
from lipschitz.measures import Scoring
from lipschitz.store.baselines import BaselineScores
from lipschitz.store.manifest import Arm, Manifest, PlannedRun
from lipschitz.store.records import DataFacts, Record
from lipschitz.store.results import load
from lipschitz.store.study_folder import StudyFolder

SCORERS = (W1, ImageScores, TransportScores, ModeCounts)
SCORERS += (Debiased, Neighbourhoods, Copying, Closeness, DeadCritic, Reach)
MEASURES = tuple(measure for scorer in SCORERS for measure in scorer.measures)


def fake_study(
    finals,
    columns=("x", "y"),
    path="study",
    logged=None,
    split="test",
    curve=lambda arm, seed, final: {0: 9},
    settings_of=lambda condition: {},
    baselines=None,
    data_name="made up",
    replicas=1,
    splitting=Splitting.FRESH,
    **changes,
):
    """Writes a study, and returns its results.

    Args:
        finals: Each seed's result by arm, or by (condition, arm). Infinity means diverged.
        logged: More final values: by column, or a function of the arm and the seed that gives them.
        curve: Gives a run's earlier results by step, each as a number or as values by column. Its
            last step is 10.
        settings_of: Gives the settings that a condition's runs record.
        baselines: By its name, each baseline's scores by measure, which the seeds take in turn.
        splitting: How the seeds' examples differ. By seed, 400 of 1,600 are scored.
        changes: Fields of the manifest.
    """
    finals = {key if isinstance(key, tuple) else ("", key): x for key, x in finals.items()}
    folder, runs, key = StudyFolder(Path(path)), [], changes.get("select_by", "w1")
    space = Space(kind="table", shape=(len(columns),), columns=columns)
    splits = {"train": 1200, "test": 400}
    data = DataFacts(
        name=data_name, digest=data_name, splits=splits, space=space, splitting=splitting
    )
    scoring = Scoring(stamp=data_name, measures=MEASURES, split=split, examples=400)
    points = np.random.RandomState(0).normal(size=(9, len(columns)))
    for (condition, arm), values in finals.items():
        facts = {"data": data, "logged": (scoring,), "settings": settings_of(condition)}
        facts["replicas"] = replicas
        for seed, w1 in enumerate(map(float, values)):
            name = f"runs/{len(runs)}"
            keys = {"arm": arm, "condition": condition, "seed": seed, "stamps": [data_name]}
            runs.append(PlannedRun(run=name, phase="confirm", steps=10, swept={}, **keys))
            run, final = folder.run(name), {key: w1, f"{key}_floor": 0.5, "critic_gap": 1.0}
            final |= (logged(arm, seed) if callable(logged) else logged) or {}
            run.prepare("", {})
            log = run.open_log(list(final), 0)
            for step, value in curve(arm, seed, w1).items():
                log.append({"step": step, **(value if isinstance(value, dict) else {key: value})})
            log.append({"step": 7 if math.isinf(w1) else 10, **final})
            log.close()
            if math.isinf(w1):
                run.write_record(Record(status="diverged", step=7, cause="penalty", **facts))
                continue
            run.write_record(
                Record(status="done", step=10, train_seconds=2, metrics=final, **facts)
            )
            histogram = {"weight_counts": np.ones(3), "weight_edges": np.arange(4)}
            run.write_snapshot(
                {
                    **summary.summarise(points, space),
                    "samples": -points,
                    "nearest_distances": np.abs(points.T[[0, -1]]),
                    "slopes": np.ones((3, 9)),
                    "layer_gradient_norms": np.array([w1 / 1000, 1]),
                    **histogram,
                }
            )
    for name, draws in (baselines or {}).items():
        for seed in {run.seed for run in runs}:
            values = {measure: x[seed % len(x)] for measure, x in draws.items()}
            if name == "real data":
                values = {measure: float(np.median(x)) for measure, x in draws.items()}
            folder.baselines("baselines/x").write(name, seed, BaselineScores(values, draws))
    arms = dict.fromkeys(arm for _, arm in finals)
    fields = {
        "name": "fake",
        "title": "A made-up study",
        "description": "",
        "arms": [Arm(name=arm, constraint={}, differences={}) for arm in arms],
        "conditions": {text: {"Mlp.depth": text} if text else {} for text, _ in finals},
        "select_by": "w1",
        "settings": "",
        "faults": {},
        "runs": runs,
        "complete": True,
        "baselines": {text: ["baselines/x"] for text, _ in finals if baselines},
    }
    folder.write_manifest(Manifest(**fields | changes), {})
    return load(path)


def fake_sweep(trials, **options):
    """`trials` has each arm's W1 by a pair of swept values. One more run confirms the best."""
    finals = {arm: [*costs.values(), min(costs.values())] for arm, costs in trials.items()}
    results = fake_study(finals, **options)
    runs = []
    for run in results.manifest.runs:
        costs = trials[run.arm]
        point = [*costs, min(costs, key=costs.get)][run.seed]
        phase = "tune" if run.seed < len(costs) else "confirm"
        swept = dict(zip(("A.x", "A.y"), point, strict=True))
        runs.append(dataclasses.replace(run, phase=phase, seed=int(phase == "tune"), swept=swept))
    results.folder.write_manifest(dataclasses.replace(results.manifest, runs=runs), {})
    return load(results.path)


def made_up_audit(**changes):
    """Each convention's logged factor, gradient scale and factor on lambda, on four replicas."""
    factors = {"Aggregation": (1, 1, 1), "ScaledMeanMetric": (1, 1, 1), "MeanMetric": (0.25, 1, 1)}
    factors |= {"LocalMean": (1, 4, 1), "PenaltyLocalMean": (2, 1, 4), "SharedNoise": (1, 0.9, 1)}
    columns = ["logged_factor", "gradient_scale", "lambda_factor"]
    audit = pd.DataFrame.from_dict(factors | changes, orient="index", columns=columns)
    right = audit == 1
    return (
        audit.assign(
            passed=right.all(axis=1),
            terms=right[columns[1:]].all(axis=1).map({True: "", False: "critic gradient"}),
            **dict.fromkeys(["description", "multiplies_logs", "gradient_cosine"], 1),
            gradient_error=2e-6,
            replicas=4,
            batch_size=8,
        )
        .set_axis(pd.MultiIndex.from_product([["gp"], audit.index]))
        .reset_index(names=["arm", "aggregation"])
    )
