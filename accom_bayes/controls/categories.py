"""Beta1, beta3 and uptake in each category of words, partially pooled across categories."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.bayes import Fit, Model
from accom_bayes.bayes.contrasts import COMPARED
from accom_bayes.bayes.intervals import describe
from accom_bayes.bayes.sampling import choose_seed, worst
from accom_bayes.bayes.sentences import named, side
from accom_bayes.bayes.spec import score_spec
from accom_bayes.controls.parity import PLACEBO_NOTE, beside, modelled_rows, unconverged
from accom_bayes.corpus import Corpus
from accom_bayes.errors import AccomError, ConvergenceError, InputError, TooLittleData
from accom_bayes.frequentist.equation import directions, equation_one, pooled_sd
from accom_bayes.pairs import Turns, about, similarities
from accom_bayes.pairs.gaps import one_measure
from accom_bayes.pairs.turns import DEFAULT_WINDOW, Window
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.results import Result
from accom_bayes.style import CATEGORIES
from accom_bayes.verdict import NEGATIVE, POSITIVE, judged

log = logging.getLogger(__name__)

type Source = Corpus | Turns | pd.DataFrame

_NOT_CATEGORIES = ("cosine", "lsm", "syntax", "jaccard")
_LABELS = ["direction", "category", "term"]
_DRAWS = 20_000
# Priors on standardised effects: their mean is Normal(0, 1) and their sd HalfNormal(0.5).
_MEAN_SD, _SPREAD_SD = 1.0, 0.5
_SPREADS = np.geomspace(1e-6, 5, 2000)


def by_category(
    source: Source,
    *,
    baseline: str = "matched",
    turns: str | int | Window = DEFAULT_WINDOW,
    seed: int | None = None,
    terms: str | Sequence[str] = COMPARED,
    model: dict[str, Any] | None = None,
    effort: dict[str, Any] | None = None,
    **pairing: Any,
) -> Result:
    """Estimate each category apart, then pool the categories' standardised effects.

    Parameters
    ----------
    source : a corpus, measured turns, or a long table of categories, which brings its own
        baseline and window.
    terms : any of `beta1`, `beta3`, `uptake` and `net_uptake`.
    model : keywords for `Model`. The spec is `paper` under that baseline, otherwise `paired`.
    effort : keywords for `Model.fit`.
    **pairing : `lexicon` and other keywords for `similarities`.

    Returns
    -------
    `estimates` (pooled, with the `unpooled` values beside them) and `not_estimated`.

    Examples
    --------
    >>> ab.by_category(corpus, terms="uptake", seed=1).estimates
    """
    wanted = [terms] if isinstance(terms, str) else list(terms)
    if not wanted or set(wanted) - set(COMPARED):
        raise InputError(f"`terms` takes any of {', '.join(COMPARED)}, not {terms!r}.")
    if not isinstance(source, pd.DataFrame):
        pairing |= {"measure": "categories", "baseline": baseline, "turns": turns, "seed": seed}
        source = similarities(source, **pairing)
    parts = category_tables(source)
    seed = choose_seed(seed)
    options = {"spec": usual_spec(source)} | (model or {})
    responses: dict[str, Any] = {"beta1 and beta3": options} if set(wanted) - set(SCORES) else {}
    responses |= {score: {"spec": score_spec(score)} for score in SCORES if score in wanted}

    found, failed, fits = [], [], []
    for i, (category, table) in enumerate(parts.items()):
        log.info("Category %d of %d: %s.", i + 1, len(parts), category)
        for j, (what, keywords) in enumerate(responses.items()):
            try:
                if (table["similarity"] == 1).all():
                    raise TooLittleData("It never occurs in the turns compared.")
                fit = Model(table, **keywords).fit(seed + 4 * i + j, uptake=False, **effort or {})
            except (TooLittleData, ConvergenceError) as error:
                failed.append((category, what, error))
                continue
            fits.append(fit)
            found.append(standardised(fit.summary(), table).assign(category=category))
    if not found:
        raise _commonest([error for *_, error in failed])
    unpooled = pd.concat(found, ignore_index=True).drop_duplicates(_LABELS)
    estimates = pooled(unpooled[unpooled["term"].isin(wanted)], np.random.default_rng(seed))
    estimates = judged(estimates, len(estimates[["direction", "category"]].drop_duplicates()))
    missing = pd.DataFrame(failed, columns=["category", "terms", "why"]).astype(str)
    return _result(estimates, missing, fits, about(source), seed)


def check_categories(
    table: pd.DataFrame, *, mixedlm: bool = True, seed: int | None = None, **effort: Any
) -> Result:
    """The paper's table 5: equation 1 in each category, beside the pooled posterior.

    `p_bonferroni` corrects each term for all categories and directions.
    """
    result = by_category(
        table, seed=seed, terms=("beta1", "beta3"), model={"spec": "paper"}, effort=effort
    )
    parts, found, notes = category_tables(table), [], []
    for category, posterior in result.estimates.groupby("category", sort=False):
        rows = modelled_rows(parts[str(category)], posterior["direction"])
        equation = equation_one(rows, mixedlm=mixedlm)
        both = beside(equation.estimates, posterior).dropna(subset="posterior")
        shrunk = posterior.filter(["direction", "term", "placebo"])
        both = both.merge(shrunk.rename(columns={"placebo": "posterior_placebo"}))
        found.append(both.assign(category=category))
        notes += [f"{category}: {note}" for note in unconverged(equation.variances)]
    estimates = _labels_first(pd.concat(found, ignore_index=True))
    tests = estimates.groupby("term")["p"].transform("size")
    estimates.insert(8, "p_bonferroni", np.minimum(estimates["p"] * tests, 1))
    estimates = judged(estimates, tests.max())
    notes.append(
        "`estimate` to `p` are equation 1 by REML, for each category alone; `posterior` is pooled, "
        f"so the two need not agree. Bonferroni's correction is for {tests.max()} tests a term. "
        "`d` is beta1, or beta3 over the whole window, in sds of similarity."
    )
    tables = result.tables | {"estimates": estimates}
    return Result(
        result.title, tables, result.sentences, notes + result.notes, result.left_out, result.facts
    )


def pooled_equations(
    table: pd.DataFrame, names: set[str], mixedlm: bool, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Equation 1 in each named category, beside the posterior from pooling those estimates."""
    found = {
        name: standardised(equation_one(rows, mixedlm=mixedlm).estimates, rows)
        for name, rows in category_tables(table).items()
        if name in names
    }
    if not found:
        return {}
    every = pd.concat([e.assign(category=name) for name, e in found.items()], ignore_index=True)
    posterior = pooled(every[every["term"].isin(COMPARED)], rng).groupby("category", sort=False)
    return {
        str(name): beside(found[str(name)].drop(columns="scale"), rows).dropna(subset="posterior")
        for name, rows in posterior
    }


def usual_spec(table: pd.DataFrame) -> str:
    return "paper" if "baseline" in table and table["baseline"].iloc[0] == "paper" else "paired"


def category_tables(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    names = [str(name) for name in table.get("measure", pd.Series()).unique()]
    parts = {name: one_measure(table, name) for name in names if name not in _NOT_CATEGORIES}
    if not parts:
        raise InputError("This table has no categories. Make it with the measure `categories`.")
    return parts


def standardised(estimates: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Add `scale`, the size of an effect whose d is 1. Uptake is a share in every category."""
    scales: dict[tuple[str, str], float] = {}
    for direction, rows in directions(table):
        scales[direction, "beta1"] = max(pooled_sd(rows), 1e-12)
        scales[direction, "beta3"] = scales[direction, "beta1"] / max(np.ptp(rows["turn"]), 1)
    keys = zip(estimates["direction"], estimates["term"], strict=True)
    return estimates.assign(scale=[scales.get(key, 1.0) for key in keys])


def pooled(unpooled: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Pool each direction and term over the categories, from `estimate`, `sd` and `scale`."""
    parts = []
    for _, rows in unpooled.groupby(["direction", "term"], sort=False):
        estimate, sd, scale = rows[["estimate", "sd", "scale"]].to_numpy().T
        draws, weights = pool(estimate / scale, sd / scale, rng)
        part = pd.DataFrame(map(describe, (scale * draws).T), rows.index)
        if "placebo" in rows:
            # Shrunk as the estimates are, or shrinking alone would move them off their placebo.
            part["placebo"] = scale * (weights @ (rows["placebo"].to_numpy() / scale))
        parts.append(part)
    own = unpooled.filter(["estimate", "lower", "upper", "placebo"]).add_prefix("unpooled_")
    own = own.rename(columns={"unpooled_estimate": "unpooled"})
    return _labels_first(pd.concat([unpooled[_LABELS], pd.concat(parts), own], axis=1))


def pool(
    estimate: np.ndarray, sd: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(draw, category) posterior of normal effects, and each estimate's weight in their means.

    Given their spread all is normal, so the spread is drawn from a grid and the rest exactly.
    """
    weight = 1 / (sd**2 + _SPREADS[:, None] ** 2)
    precision = weight.sum(axis=1) + _MEAN_SD**-2
    centre = weight @ estimate / precision
    density = np.log(weight).sum(axis=1) - np.log(precision) - weight @ estimate**2
    density += precision * centre**2 - (_SPREADS / _SPREAD_SD) ** 2
    chance = _SPREADS * np.exp((density - density.max()) / 2)  # the grid is even in the log
    chance /= chance.sum()
    kept = _SPREADS[:, None] ** 2 * weight
    at = rng.choice(len(_SPREADS), _DRAWS, p=chance)
    mean = rng.normal(centre[at], precision[at] ** -0.5)[:, None]
    draws = rng.normal(mean + kept[at] * (estimate - mean), sd * np.sqrt(kept[at]))
    return draws, np.diag(chance @ kept) + (1 - kept).T * (chance / precision) @ weight


def _labels_first(table: pd.DataFrame) -> pd.DataFrame:
    """Rows by term, then direction, with the categories in the lexicon's order."""
    order = np.lexsort([pd.factorize(table["direction"])[0], table["term"].map(COMPARED.index)])
    return table[[*_LABELS, *table.columns.drop(_LABELS)]].iloc[order].reset_index(drop=True)


def _commonest(errors: list[AccomError]) -> AccomError:
    messages = [str(error) for error in errors]
    return max(errors, key=lambda error: messages.count(str(error)))


def _result(
    estimates: pd.DataFrame, missing: pd.DataFrame, fits: list[Fit], made: Any, seed: int
) -> Result:
    sentences = []
    for (term, direction), rows in estimates.groupby(["term", "direction"], sort=False):
        level = "zero and its placebo" if rows.filter(["placebo"]).any(axis=None) else "zero"
        clear = [
            f"{word} {level} in {_listed(rows['category'], rows['verdict'] == found)}"
            for word, found in (("above", POSITIVE), ("below", NEGATIVE))
            if (rows["verdict"] == found).any()
        ]
        said = "; and ".join(clear) or f"clear of {level} in no category"
        sentences.append(f"For {side(str(direction))}, pooled {named(str(term))} is {said}.")
    facts = fits[0].model.rows.about
    left_out = {why: n for fit in fits for why, n in fit.model.rows.about["left_out"].items()}
    notes = [
        "Categories are partially pooled on a standardised scale, which pulls noisy ones toward "
        "the rest, and verdicts allow for their number. Talk about one speaker is I on one side "
        "and you on the other, which lowers uptake in those two, whoever follows whom.",
        "Beta1 and beta3 are in each category's own units, 1 - |difference in rate|.",
        *[PLACEBO_NOTE] * ("placebo" in estimates),
        f"All {len(fits)} fits shown converged. Seed {seed}.",
    ]
    return Result(
        f"{estimates['category'].nunique()} categories against the `{facts['baseline']}` baseline: "
        f"{facts['pairs']:,} pairs in {facts['conversations']:,} conversations",
        {"estimates": estimates, "not_estimated": missing},
        sentences,
        notes + made.get("notes", []),
        left_out,
        {
            "baseline": facts["baseline"],
            "seed": seed,
            "diagnostics": worst(f.diagnostics for f in fits),
        },
    )


def _listed(categories: pd.Series, chosen: np.ndarray) -> str:
    if chosen.all() and len(chosen) > 1:
        return "every category"
    return ", ".join(categories[chosen].replace(CATEGORIES))
