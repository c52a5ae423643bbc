"""Holds each figure in the README and in docs/findings.md to the shipped results."""

import itertools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

ROOT = Path(__file__).parents[1]
ARMS = ["clipping", "gp", "one_sided_gp"]
DATA_SETS = [f"study=league_{name}" for name in ("digits", "gaussians", "adult")]
PUBLISHED = ["0.84, 0.21, 0.07", "0.96, 0.35, 0.33"]  # by Korotin et al.


def runs(report, condition=""):
    table = pd.read_csv(ROOT / "reports" / report / "results.csv", dtype={"condition": str})
    within = table["condition"].fillna("").str.contains(condition)
    return table[within & (table["phase"] == "confirm")]


def medians(report, column, condition=""):
    return runs(report, condition).groupby("arm", sort=False)[column].median()


def cells(values, form):
    return " | ".join(format(value, form) for value in values) + " |"


def span(values):
    return f"{min(values):.2f} to {max(values):.2f}"


def baseline(report, name, column="w1_debiased"):
    """Returns a baseline's score in each condition."""
    table = pd.read_csv(ROOT / "reports" / report / "baselines.csv")
    return table.loc[table["baseline"] == name, column]


def quickstart():
    """Returns the median score of the three arms, the Gaussian mixture and real data."""
    references = (baseline("quickstart", x).item() for x in ("Gaussian mixture", "real data"))
    return [*medians("quickstart", "w1_debiased")[ARMS], *references]


def aggregation(optimizer, convention):
    return runs("aggregation", f"={optimizer}, Training.aggregation={convention}$")


def harm(optimizer, convention):
    """Returns how much worse each run of the two penalties is than with the right aggregation."""
    faulty, right = (
        aggregation(optimizer, x).set_index(["arm", "seed"])["w1_debiased"].loc[ARMS[1:]]
        for x in (convention, "Aggregation")
    )
    return faulty - right


def diverged_under_sgd():
    """The two penalties share a seed's fate, so a seed counts once."""
    faulty, right = (
        aggregation("SGD", convention).query("arm != 'clipping' and status == 'diverged'")["seed"]
        for convention in ("LocalMean", "Aggregation")
    )
    return f"diverge on {faulty.nunique()} of 5 seeds, against {right.nunique()} with"


def lead(report, behind, ahead, condition, digits):
    """Returns the mean lead of an arm, and the ends of its interval."""
    table = pd.read_csv(ROOT / "reports" / report / "comparisons.csv", keep_default_na=False)
    row = table.set_index(["condition", "arm", "other"]).loc[condition, behind, ahead]
    return [f"{-row[column]:z.{digits}f}" for column in ("lead", "high", "low")]


def on_replicas(count, convention):
    devices = "cpu" if count == 1 else f"cpu:{count}"
    return f"Training.devices={devices}, Training.aggregation={convention}"


def readme():
    over_clipping = lead("quickstart", "clipping", "gp", "", 2)
    yield "is {} below clipping's (95% interval {} to {})".format(*over_clipping)
    failed = map(share, stability_table("settings_that_fail")["Any"][:3])
    yield "clipping fails at {}, GP at {} and the one-sided penalty at {}".format(*failed)
    faulty = on_replicas(4, "PenaltyLocalMean")
    yield "by {} ({} to {})".format(*lead("aggregation_by_constraint", *ARMS[1:], faulty, 2))


def changed_winner():
    report = "aggregation_by_constraint"
    rows = [(count, "Aggregation", "right") for count in (1, 4, 8)]
    rows += [(count, "PenaltyLocalMean", "faulty") for count in (4, 8)]
    for count, convention, word in rows:
        condition = on_replicas(count, convention)
        scores = cells(medians(report, "w1_debiased", condition)[ARMS[1:]], ".3f")
        mean, low, high = lead(report, *ARMS[1:], condition, 3)
        yield f"| {count} | {word} | {scores} {mean} ({low} to {high})"


def findings():
    yield from league()
    yield from one_recipe()
    yield from stability()
    yield f"| debiased W1 | {cells(quickstart(), '.3f')}"
    bracket = (medians("quickstart", f"lipschitz_{end}")["gp"] for end in ("lower", "upper"))
    yield "lies between {:.1f} and {:.1f}".format(*bracket)
    ends = runs("dirac")
    yield f"the solution | {cells(np.hypot(ends['dirac_theta'], ends['dirac_psi']), '.3f')}"
    yield from few_images()
    yield from changed_winner()
    yield from faulty_aggregation()
    yield from known_distances()
    yield from clipped_critics()
    yield from penalty_weight()


def league():
    scores = runs("league").pivot(index=["condition", "seed"], columns="arm", values="w1_debiased")
    middle = scores.groupby("condition").median().loc[DATA_SETS]
    seconds = runs("league").pivot_table("train_seconds", "arm", "condition", "median")
    times = (seconds / seconds.min()).mean(axis=1)
    rows = (
        f"`{arm}` | {rank:.1f} | {cells(middle[arm], '.3f')} {times[arm]:.1f} |"
        for arm, rank in scores.rank(axis=1).mean().sort_values().items()
    )
    yield " | ".join(rows)  # as one claim, so that their order is held too
    table = pd.read_csv(ROOT / "reports/league/baselines.csv")
    baselines = table.pivot(index="baseline", columns="condition", values="w1_debiased")[DATA_SETS]
    yield f"Gaussian mixture | | {cells(baselines.loc['Gaussian mixture'], '.3f')}"
    assert (baselines.loc["Gaussian mixture"] < middle.min(axis=1)).all()
    yield f"real data | | {cells(baselines.loc['real data'], '.3f')}"
    trials = pd.read_csv(ROOT / "reports/league/results.csv").query("phase == 'tune'")
    counts = trials.groupby(["condition", "arm"]).size()
    yield f"best of {counts.min()} trials, or of {counts.max()} where"
    digits = runs("league", "digits")
    copying = digits.query("train_closeness > train_closeness_limit")["arm"]
    yield f"{len(copying)} of the {len(digits)} runs are over"
    yield f"{(copying == 'dragan').sum()} of them DRAGAN's"
    typical = digits.groupby("arm")[["train_closeness", "train_closeness_limit"]].median()
    assert typical.eval("train_closeness <= train_closeness_limit").all()
    mixture = table.query("baseline == 'Gaussian mixture' and condition == @DATA_SETS[0]")
    assert medians("league", "coverage", "digits").min() > mixture["coverage"].item()
    weights = runs("league").query("arm == 'one_sided_gp'")["OneSidedGradientPenalty.weight"]
    yield f"chose weights from {weights.min():.1f} to {weights.max():.1f}"
    scales = trials.query("arm == 'gradient_norm'")["GradientNormalization.scale"]
    yield f"{(scales > 2).sum()} of its {len(scales)} trials"


def mean_of_ten(differences):
    """The variance is Nadeau and Bengio's, for seeds that are scored on a quarter of one pool."""
    mean = differences.mean()
    reach = stats.t.ppf(0.975, 9) * np.sqrt(differences.var() * (1 / 10 + 1 / 3))
    return f"{mean:z.3f} ({mean - reach:z.3f} to {mean + reach:z.3f})"


def one_recipe():
    own, shared = (
        table.pivot(index="seed", columns="arm", values="w1_debiased")
        for table in (runs("league", "digits"), runs("league_one_recipe"))
    )
    change = shared - own
    yield " | ".join(
        f"`{arm}` | {cells([own[arm].median(), median], '.3f')} {mean_of_ten(change[arm])} |"
        for arm, median in shared.median().sort_values().items()
    )
    penalties = ["gp", "one_sided_gp", "r1", "r3gan", "dragan"]
    normalisations = ["spectral_norm", "gradient_norm", "almost_orthogonal"]
    leads = (x[normalisations].mean(axis=1) - x[penalties].mean(axis=1) for x in (own, shared))
    yield "falls from {} to {}".format(*map(mean_of_ten, leads))
    assert shared[penalties].median().max() < shared[normalisations].median().min()
    assert (shared["gradient_norm"] < shared["clipping"]).all()
    assert medians("league_one_recipe", "coverage").idxmax() == "spectral_norm"
    assert not change["clipping"].any()
    assert baseline("league_one_recipe", "Gaussian mixture").item() < shared.median().min()


def stability_table(name):
    return pd.read_csv(ROOT / "reports/stability_map" / f"{name}.csv")


def share(count, total=64):
    low, high = stats.binomtest(count, total).proportion_ci()
    return f"{count / total:.0%} ({low:.0%} to {high:.0%})"


def stability_trials():
    """Returns the trials, with whether each has failed by the definition in the manual."""
    trials = stability_table("results").query("phase == 'tune'")
    assert (trials["status"] == "done").all()
    failed = trials.eval(
        "generator_reach <= 0.5 or modes_covered <= modes_covered_floor / 2"
        " or generator_nearness <= generator_nearness_floor / 2"
        " or generator_span <= 0.75 * generator_span_floor"
        " or dead_critic_share > 0.5 or input_gradient_norm_max <= 1e-10"
    )
    return trials.assign(failed=failed)


def by_setting(column):
    setting = ["condition", "Training.learning_rate", "Training.critic_learning_rate"]
    return stability_trials().pivot(index=setting, columns="arm", values=column)[ARMS]


def stability():
    failures = stability_table("settings_that_fail")
    working = stability_table("settings_that_work")["Work"]
    by_data = by_setting("failed").groupby("condition")
    assert failures["Any"].tolist() == by_data.sum().to_numpy().ravel().tolist()
    for (_, row), works in zip(failures.iterrows(), working, strict=True):
        kinds = cells([row["Collapsed"] / 64, row["Dead"] / 64], ".0%")
        swing = "{:.3f} ({:.3f} to {:.3f})".format(*row[["Oscillation", "95% from", "to"]])
        yield f"`{row['Arm']}` | {share(row['Any'])} | {kinds} {share(works)} | {swing}"
    for _, failed in by_data:
        for first, second in itertools.combinations(ARMS, 2):
            alone = failed[first][failed[first] != failed[second]]
            differs = stats.binomtest(alone.sum(), len(alone)).pvalue < 0.05 / 6
            assert differs == (first == "clipping")
    (_, digits), (_, gaussians) = by_setting("w1_debiased").groupby("condition")
    yield f"than GP at {(gaussians['one_sided_gp'] < gaussians['gp']).sum()} of the 64"
    assert stats.wilcoxon(digits["one_sided_gp"], digits["gp"]).pvalue > 0.05
    explained = stability_table("settings_that_matter").groupby(["Setting", "Condition"])
    shares = explained["Share explained"].agg(["min", "max"])
    for low, high in shares.loc["Training.learning_rate"].to_numpy():
        yield f"explains {low:.0%} to {high:.0%}"
    assert not shares["max"][:, "handwritten digits"].filter(regex="weight|limit").any()
    trials = stability_trials()
    strong = trials.query("`WeightClipping.limit` > 0.03 or `GradientPenalty.weight` > 3")
    on_digits, on_gaussians = strong.pivot_table("failed", "condition", "arm", "sum").to_numpy()
    yield "{} of its 32 settings fail on the Gaussians, against {} of".format(*on_gaussians)
    yield "On the digits, {} do against {}".format(*on_digits)
    fast = trials.query("`Training.learning_rate` > 0.01")["failed"]
    yield f"of the {len(fast)} trials whose generator's rate was above a hundredth, {fast.sum()}"
    for row in stability_table("warnings_foresight").query("`Beats chance` == 'yes'").to_numpy():
        yield " | ".join(row[:3])


def few_images():
    table = runs("few_images").eval("memorised = train_gap - validation_gap")

    def paired(column):
        by_seed = table.pivot(index="seed", columns="arm", values=column)
        return by_seed["plain"], by_seed["diff_augment"]

    def row(column, low, high):
        plain, augmented = (x.mean() for x in paired(column))
        return (
            f"{cells([plain, augmented], '.2f')} {augmented - plain:.2f} ({low:.2f} to {high:.2f})"
        )

    yield row("memorised", *stats.ttest_rel(*paired("memorised")[::-1]).confidence_interval())
    pair = pd.read_csv(ROOT / "reports/few_images/comparisons.csv").query("other == 'plain'")
    yield row("w1_debiased", -pair["high"].item(), -pair["low"].item())
    assert np.less(*paired("w1_debiased")).all()
    assert stats.ttest_rel(*paired("kernel_distance")).pvalue > 0.05


def faulty_aggregation():
    rows = {
        "Aggregation": "right aggregation",
        "LocalMean": "too large",
        "LocalMeanOverBatch": "too small",
        "PenaltyLocalMean": "too strong",
        "SharedNoise": "every replica",
        "LocalBatchNorm": "each replica",
    }
    for convention, words in rows.items():
        own = (aggregation(x, convention).query("arm == 'gp'") for x in ("Adam", "RMSProp", "SGD"))
        scores = [x["w1_debiased"].fillna(np.inf).median() for x in own]
        yield f"{words} | {cells(scores, '.2f')}".replace("inf", "diverged")
    yield diverged_under_sgd()
    assert (harm("SGD", "PenaltyLocalMean") > 0).all()
    assert all((harm(x, "LocalBatchNorm") > 0).all() for x in ("Adam", "RMSProp", "SGD"))
    assert np.sign(harm("SGD", "LocalMean").dropna()).tolist() == [-1] * 4
    assert not (runs("aggregation")["dead_critic_share"] > 0.5).any()


def known_distances():
    ratios = (medians("point_masses", "gap_ratio", f"=2, .*={x}$")["gp"] for x in (1, 10))
    yield "gap is {:.1f} at λ = 1 and {:.1f} at".format(*(2 * ratio for ratio in ratios))
    yield f"theory gives {2 + 2**2 / (2 * 1):g} and {2 + 2**2 / (2 * 10):g}"
    for dimension in (2, 16):
        cosines = medians("funnels", "gradient_cosine", f"={dimension}$")
        yield f"| {dimension} | {cells(cosines[['gp', 'spectral_norm', 'clipping']], '.2f')}"
    assert len(decided("funnels")) == 9
    yield from PUBLISHED


def clipped_critics():
    yield f"input | {cells(medians('clipping_gradients', 'input_gradient_norm'), '.1g')}"
    yield f"limit | {cells(medians('clipping_gradients', 'critic_weights_at_limit'), '.2f')}"
    cosines = runs("clipping_surfaces").groupby(["arm", "condition"])["gradient_cosine"].median()
    yield f"{span(cosines['gp'])} for GP, and {span(cosines.drop('gp'))} for clipping"
    by_seed = runs("clipping_surfaces").pivot_table("gradient_cosine", ["condition", "seed"], "arm")
    assert (by_seed.idxmax(axis="columns") == "gp").all()
    wins = decided("clipping_surfaces").query("winner == 'gp'")["condition"]
    assert len(wins) == 6 and not wins.str.contains("Eight").any()


def penalty_weight():
    by_seed = runs("penalty_weight").pivot_table(
        "w1_debiased", ["arm", "seed"], "condition", sort=False
    )
    gp, one_sided = by_seed.loc["gp"], by_seed.loc["one_sided_gp"]
    yield f"| GP | {cells(gp.median(), '.3f')}"
    yield f"| one-sided | {cells(one_sided.median(), '.3f')}"
    real, mixture = (
        baseline("penalty_weight", name).iloc[0] for name in ("real data", "Gaussian mixture")
    )
    yield f"real data scores {real:.3f} and the Gaussian mixture {mixture:.3f}"
    assert (one_sided < gp).iloc[:, 2:].all(axis=None)
    wins = decided("penalty_weight").query("winner in @ARMS and loser in @ARMS")
    assert [x.rpartition("=")[2] for x in wins["condition"]] == ["5", "10", "100", "all"]
    assert mixture < min(gp.median().min(), one_sided.median().min())


@pytest.mark.parametrize(
    ("page", "claims"), [("README.md", readme), ("docs/findings.md", findings)]
)
def test_every_figure_follows_from_the_results(page, claims):
    text = " ".join((ROOT / page).read_text().split())
    for claim in claims():
        assert claim in text
        text = text.replace(claim, "")
    prose = re.sub(r"`[^`]*`|Python 3\.\d+", "", text)
    assert re.findall(r"\d\.\d+|\de[-+]\d+", prose) == []


def test_the_quickstart_was_a_fair_trial():
    trials = pd.read_csv(ROOT / "reports/quickstart_tuning/results.csv")
    for _, own in trials.groupby("arm"):
        tried = (
            own.query("phase == 'tune'").filter(regex=r"\.").select_dtypes("float").dropna(axis=1)
        )
        chosen = own.query("phase == 'confirm'").iloc[0][tried.columns]
        assert tried.shape == (64, 3)
        assert (tried.min() < chosen).all() and (chosen < tried.max()).all()
    assert (runs("quickstart")["dead_critic_share"] <= 0.5).all()


def test_the_quickstart_has_the_verdicts_that_the_manual_gives():
    table = pd.read_csv(ROOT / "reports/quickstart/comparisons.csv", keep_default_na=False)
    winners = table.set_index(["arm", "other"])["winner"]
    assert [winners["clipping", arm] for arm in ARMS[1:]] == ARMS[1:]
    assert [winners[arm, "Gaussian mixture"] for arm in ARMS] == ["Gaussian mixture", "", ""]


def decided(report):
    table = pd.read_csv(ROOT / "reports" / report / "comparisons.csv").dropna(subset="winner")
    return table.assign(loser=table["other"].where(table["winner"] == table["arm"], table["arm"]))


def test_one_recipe_has_the_verdicts_that_the_manual_gives():
    arms = set(runs("league_one_recipe")["arm"])
    table = decided("league_one_recipe")
    wins = table[table["winner"].isin(arms) & table["loser"].isin(arms)]
    assert set(wins["loser"]) == {"clipping"}
    assert set(wins["winner"]) == arms - {"clipping", "gradient_norm"}
    assert "Gaussian mixture" not in set(table["loser"])
    beaten = set(table.query("winner == 'Gaussian mixture'")["loser"])
    assert beaten == {"clipping", "spectral_norm", "almost_orthogonal"}


def test_the_league_has_the_verdicts_that_the_manual_gives():
    table = decided("league")
    mixture_wins = table.query("winner == 'Gaussian mixture' and condition == 'all'")
    assert len(mixture_wins) == 6
    assert not set(mixture_wins["loser"]) & {"gp", "one_sided_gp", "r3gan"}
    assert "Gaussian mixture" not in set(table["loser"])
    arms = set(runs("league")["arm"])
    wins = table[table["winner"].isin(arms) & table["loser"].isin(arms)]
    pooled = wins.query("condition == 'all'")
    assert sorted(zip(pooled["winner"], pooled["loser"], strict=True)) == [
        ("gp", "gradient_norm"),
        ("one_sided_gp", "clipping"),
        ("r3gan", "almost_orthogonal"),
    ]
    assert "study=league_adult" not in set(wins["condition"])
    assert not set(wins["loser"]) & {"gp", "one_sided_gp", "r1", "r3gan", "dragan"}


@pytest.mark.parametrize("report", ["league", "league_one_recipe"])
def test_the_league_was_a_fair_trial(report):
    table = pd.read_csv(ROOT / "reports" / report / "results.csv", dtype={"condition": str})
    table["condition"] = table["condition"].fillna("")
    for _, arms in table.query("phase == 'tune'").groupby("condition"):
        assert arms["arm"].value_counts().nunique() == 1
    for _, own in table.groupby(["condition", "arm"]):
        tried = own.query("phase == 'tune'").filter(regex=r"\.").dropna(axis=1)
        chosen = own.query("phase == 'confirm'")[tried.columns]
        assert chosen.shape == (10, 3)
        assert ((tried.min() < chosen) & (chosen < tried.max())).all(axis=None)
    assert (runs(report)["status"] == "done").all()
    assert (runs(report)["dead_critic_share"] <= 0.5).all()
