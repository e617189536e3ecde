"""Each term in each category of words, partially pooled across categories."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes.contrasts import COMPARED
from accom_bayes.bayes.model import SEEDS
from accom_bayes.bayes.spec import score_spec
from accom_bayes.errors import ConvergenceError, InputError, TooLittleData
from accom_bayes.findings import find, stated_across
from accom_bayes.measures import EVERY_CATEGORY, MEASURES, formatting
from accom_bayes.pairs.gaps import by_turn
from accom_bayes.pairs.saved import by_measure
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.plan import Choices, ModelChoice
from accom_bayes.progress import progress
from accom_bayes.questions.pooling import LABELS, pooled, standardised
from accom_bayes.questions.provenance import from_fits
from accom_bayes.results import Result
from accom_bayes.sentences import PLACEBO_NOTE, counted
from accom_bayes.style import CATEGORIES
from accom_bayes.verdict import judged


def by_category(
    source: Source, *, terms: str | Sequence[str] = COMPARED, **choices: Unpack[Choices]
) -> Result:
    """Estimate each category apart, then pool the categories' standardised effects.

    Parameters
    ----------
    source : a corpus, or a long table of categories, which brings its own baseline and window.
    terms : any of `beta1`, `beta3`, `uptake` and `net_uptake`.
    **choices : those of `similarities`, with `model` and `effort`. `measure` may list some of the
        categories, or be `formatting` for its features. The model is `paper` under that baseline,
        unless another is named.

    Returns
    -------
    `estimates` (pooled, with the `unpooled` values beside them) and `not_estimated`.

    Examples
    --------
    >>> table = ab.by_category(corpus, terms="uptake", measure=["we", "article"], seed=1).estimates
    """
    wanted = [terms] if isinstance(terms, str) else list(terms)
    if not wanted or set(wanted) - set(COMPARED):
        raise InputError(f"`terms` takes any of {', '.join(COMPARED)}, not {terms!r}.")
    analysis = Analysis.of(source, choices)
    if analysis.plan.measure == (formatting.MEASURE.name,):
        analysis = analysis.vary(measure=formatting.MEASURE.parts)
    if set(analysis.plan.measure) & set(MEASURES):
        raise InputError("The option `measure` cannot apply, unless it names categories.")
    scores = [score for score in SCORES if score in wanted]
    analysis = analysis.vary(measure=analysis.plan.measure or EVERY_CATEGORY, uptake=bool(scores))
    tables, seed = by_measure(analysis.table), analysis.seed
    words = not any(name.startswith(formatting.PREFIX) for name in tables)
    tables = {name.removeprefix(formatting.PREFIX): table for name, table in tables.items()}
    turnwise = by_turn(analysis.table)
    models = {"beta1 and beta3": analysis.as_published()} if len(scores) < len(wanted) else {}
    models |= {
        score: ModelChoice(spec=score_spec(score, analysis.spec, turnwise)) for score in scores
    }

    found, failed, fits = [], [], []
    for i, (category, table) in enumerate(progress(tables.items(), "Categories")):
        for j, (what, model) in enumerate(models.items()):
            try:
                if (table["similarity"] == 1).all():
                    raise TooLittleData("It never occurs in the turns compared.")
                fit = (
                    analysis.on(table)
                    .vary(model=model, seed=seed + SEEDS * i + j, uptake=False)
                    .fit
                )
            except (TooLittleData, ConvergenceError) as error:
                failed.append((category, what, error))
                continue
            fits.append(fit)
            found.append(standardised(fit.summary(), table).assign(category=category))
    missing = pd.DataFrame(failed, columns=["category", "terms", "why"]).astype(str)
    if not found:
        raise failed[missing.groupby("why")["why"].transform("size").argmax()][-1]
    unpooled = pd.concat(found, ignore_index=True).drop_duplicates(LABELS)
    estimates = pooled(unpooled[unpooled["term"].isin(wanted)], np.random.default_rng(seed))
    estimates = judged(estimates, len(estimates[["direction", "category"]].drop_duplicates()))
    notes = [
        "Categories are partially pooled on a standardised scale, which pulls noisy ones toward "
        "the rest, and verdicts allow for their number."
    ]
    if words:
        notes[0] += (
            " Talk about one speaker is I on one side and you on the other, which lowers uptake in "
            "those two, whoever follows whom."
        )
        notes.append("Beta1 and beta3 are in each category's own units, 1 - |difference in rate|.")
    if "placebo" in estimates:
        notes.append(PLACEBO_NOTE)
    facts = fits[0].model.rows.about
    result = Result(
        f"{estimates['category'].nunique()} categories against the `{facts['baseline']}` baseline: "
        f"{facts['pairs']:,} pairs in {counted(facts['conversations'], 'conversation')}",
        {"estimates": estimates, "not_estimated": missing},
        _sentences(estimates, fits[0].baseline),
        notes,
        {why: n for fit in fits for why, n in fit.left_out.items()},
        {"measure": EVERY_CATEGORY, "plan": fits[0].plan | {"measure": list(tables), "seed": seed}},
    )
    return from_fits(result, fits, seed)


def _sentences(estimates: pd.DataFrame, baseline: str) -> list[str]:
    found = find(
        estimates, ("alike", "unlike", "tracks", "tracks_inversely", "follows"), ["category"]
    )
    said = stated_across(found, "category", lambda c: CATEGORIES.get(c, c), baseline=baseline)
    return [*said] or ["No single category clearly shows likeness or following."]
