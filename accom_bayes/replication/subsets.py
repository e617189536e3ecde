"""The paper's tables 5 and 6: equation 1 in each category and each group, beside its posterior."""

from dataclasses import replace

import numpy as np
import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.bayes.contrasts import GAP_TERMS
from accom_bayes.inference.bootstrap import DRAWS
from accom_bayes.inference.classical import judged
from accom_bayes.inference.estimate import Estimate
from accom_bayes.pairs.saved import by_measure
from accom_bayes.questions.categories import by_category, labels_first, pooled_categories
from accom_bayes.questions.groups import by_group, labelled
from accom_bayes.replication.equation import equation_one
from accom_bayes.replication.parity import agreement, beside, compared, modelled_rows, unconverged
from accom_bayes.results import Result


def check_categories(analysis: Analysis, *, mixedlm: bool = True) -> Result:
    """`p_bonferroni` corrects each term for all categories and directions.

    ``facts["unconverged"]`` has the notes on where REML failed.
    """
    analysis = analysis.of_table(analysis.vary(measure="categories", uptake=False).table)
    result = by_category(analysis.vary(model="paper"), terms=GAP_TERMS)
    parts, tables, failed = by_measure(analysis.table), [], []
    for category, posterior in result.estimates.groupby("category", sort=False):
        rows = modelled_rows(parts[str(category)], posterior["direction"])
        equation = equation_one(rows, mixedlm=mixedlm)
        both = beside(equation.estimates, posterior).dropna(subset="posterior")
        shrunk = posterior.filter(["direction", "term", "placebo"])
        both = both.merge(shrunk.rename(columns={"placebo": "posterior_placebo"}))
        tables.append(both.assign(category=category))
        failed += [f"{category}: {note}" for note in unconverged(equation.variances)]
    estimates = labels_first(pd.concat(tables, ignore_index=True))
    tests = estimates.groupby("term")["p"].transform("size")
    estimates.insert(8, "p_bonferroni", np.minimum(estimates["p"] * tests, 1))
    note = (
        "`estimate` to `p` are equation 1 by REML, for each category alone; `posterior` is pooled, "
        f"so the two need not agree. Bonferroni's correction is for {tests.max()} tests a term. "
        "`d` is beta1, or beta3 over the whole window, in sds of similarity."
    )
    return replace(
        result,
        tables=result.tables | {"estimates": judged(estimates, tests.max())},
        notes=[*failed, note, *result.notes],
        facts=result.facts | {"unconverged": failed},
    )


def pooled_equations(
    table: pd.DataFrame, names: set[str], mixedlm: bool, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Equation 1 in each named category, beside the posterior from pooling those estimates."""
    tables = {name: rows for name, rows in by_measure(table).items() if name in names}
    fitted = {name: equation_one(rows, mixedlm=mixedlm).estimates for name, rows in tables.items()}
    own = [
        Estimate(
            rng.normal(row["estimate"], row["sd"], DRAWS),
            row["method"],
            {"direction": row["direction"], "category": name, "term": row["term"]},
        )
        for name, rows in fitted.items()
        for row in rows[rows["term"].isin(GAP_TERMS)].to_dict("records")
    ]
    if not own:
        return {}
    return {
        str(name): beside(fitted[str(name)], rows).dropna(subset="posterior")
        for name, rows in pooled_categories(own, tables, rng).groupby("category", sort=False)
    }


def check_groups(analysis: Analysis, column: str) -> Result:
    if analysis.has_turns:  # the baseline stays the one asked for
        plan = analysis.full_plan()
        analysis = analysis.of_turns(analysis.vary(uptake=False).turns).vary(baseline=plan.baseline)
    result = by_group(analysis.vary(model="paper"), column, uptake=False)
    tables, notes = [], []
    for group, posterior in result.estimates.groupby("group", sort=False):
        equation = equation_one(
            modelled_rows(result.similarities[str(group)], posterior["direction"])
        )
        tables.append(labelled(compared(equation.estimates, posterior), group))
        notes += [f"{group}: {note}" for note in unconverged(equation.variances)]
    estimates = judged(pd.concat(tables, ignore_index=True), len(tables))
    notes.append("`estimate` to `p` are from statsmodels' mixedlm; contrasts are posteriors.")
    return replace(
        result,
        tables=result.tables | {"estimates": estimates},
        sentences=[agreement(estimates), *result.sentences],
        notes=notes + result.notes,
        facts=result.facts | {"agrees": bool(estimates["agrees"].all())},
    )
