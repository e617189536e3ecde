"""Comparing groups of conversations: topics, models, corpora or a column of your own."""

import logging
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import pandas as pd

from accom_bayes.bayes import Fit, Model
from accom_bayes.bayes.contrasts import check_rope, compare, sentence
from accom_bayes.bayes.rows import MIN_CLUSTERS
from accom_bayes.bayes.sampling import choose_seed, worst
from accom_bayes.bayes.sentences import who_follows
from accom_bayes.controls import parity
from accom_bayes.controls.categories import Source, usual_spec
from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.frequentist.equation import equation_one
from accom_bayes.pairs import Turns, about, similarities
from accom_bayes.pairs.gaps import one_measure
from accom_bayes.pairs.table import COLUMNS
from accom_bayes.pairs.turns import unmeasured_turns
from accom_bayes.results import Result
from accom_bayes.verdict import CLEAR, judged

log = logging.getLogger(__name__)

_ALL_PAIRS = 8  # with more groups than this, each is compared with the largest
_NAMED = 20  # a column with more values than this may well list people
_NEVER_PEOPLE = ("topic", "model", "language")


def by_group(
    source: Source,
    column: str,
    *,
    seed: int | None = None,
    baseline: str = "matched",
    measure: str | None = None,
    uptake: bool = True,
    rope: float | None = None,
    model: dict[str, Any] | None = None,
    effort: dict[str, Any] | None = None,
    **pairing: Any,
) -> Result:
    """Fit each group of conversations apart, and contrast the groups' posteriors.

    Parameters
    ----------
    source : a corpus, measured turns, or a long table, which brings its own strangers.
    column : `topic`, `model`, `source` (the corpus), or any that describes whole conversations.
    rope : the largest difference in beta1 that counts as none, as in `Fit.contrast`.
    model : keywords for `Model`. The spec is `paper` under that baseline, otherwise `paired`.
    effort : keywords for `Model.fit`.
    **pairing : `turns` and other keywords for `similarities`. Strangers come from the reply's own
        group, except for topics under the `paper` baseline, which the paper did not match.

    Returns
    -------
    `estimates` by `group`, `contrasts` between groups, `direction_contrasts` within each, and
    `groups`, with the size of each, fitted or not.

    Examples
    --------
    >>> ab.by_group(corpus, "topic", seed=1).contrasts
    """
    check_rope(rope)
    table, sizes = _grouped(source, column, measure, baseline=baseline, seed=seed, **pairing)
    options = {"spec": usual_spec(table)} | (model or {})
    return _compared(table, sizes, column, seed, options, {"uptake": uptake} | (effort or {}), rope)


def check_groups(
    source: Source,
    column: str,
    *,
    seed: int | None = None,
    measure: str | None = None,
    effort: dict[str, Any] | None = None,
    **pairing: Any,
) -> Result:
    """The paper's table 6: `mixedlm` in each group, beside the posterior of the same model."""
    table, sizes = _grouped(source, column, measure, seed=seed, **pairing)
    fitting = {"uptake": False} | (effort or {})
    result = _compared(table, sizes, column, seed, {"spec": "paper"}, fitting, None)
    found, notes = [], []
    for group, posterior in result.estimates.groupby("group", sort=False):
        rows = parity.modelled_rows(table[table["group"] == group], posterior["direction"])
        equation = equation_one(rows)
        found.append(_labelled(parity.compared(equation.estimates, posterior), group))
        notes += [f"{group}: {note}" for note in parity.unconverged(equation.variances)]
    estimates = pd.concat(found, ignore_index=True)
    estimates = judged(estimates, estimates["group"].nunique())
    notes.append("`estimate` to `p` are from statsmodels' mixedlm; contrasts are posteriors.")
    return replace(
        result,
        tables=result.tables | {"estimates": estimates},
        sentences=[parity.agreement(estimates), *result.sentences],
        notes=notes + result.notes,
        facts=result.facts | {"agrees": bool(estimates["agrees"].all())},
    )


def _grouped(
    source: Source, column: str, measure: str | None, **pairing: Any
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The long table with a `group` column, and each group's size, largest first."""
    if measure == "categories":
        raise InputError("Compare groups on one measure at a time: name a single category.")
    if isinstance(source, pd.DataFrame):
        table = one_measure(source, measure)
        described = table.drop(columns=list(COLUMNS[1:]), errors="ignore")
        check_column(described, column)
        described = described[["conversation", column]].drop_duplicates()
        if described["conversation"].duplicated().any():
            raise InputError(f"{column!r} varies within a conversation, so it cannot group them.")
    elif isinstance(source, Corpus | Turns):
        described = (
            source if isinstance(source, Turns) else unmeasured_turns(source)
        ).conversations
        check_column(described, column)
        unmatched = (column, pairing.get("baseline")) == ("topic", "paper")
        named = pairing.get("within") or []
        named = [named] if isinstance(named, str) else list(named)
        pairing["within"] = named if unmatched else list(dict.fromkeys([column, *named]))
        table = similarities(source, measure=measure, **pairing)
    else:
        raise InputError("by_group() takes a corpus or a similarity table.")

    labels = described.set_index("conversation")[column].dropna().convert_dtypes().astype(str)
    if "group" in table and column != "group":
        table = table.rename(columns={"group": "group_"})
    table = table.assign(group=table["conversation"].map(labels.to_dict()).astype("str"))
    own = table[table["is_within"] == 1].groupby("group")
    counts = {
        "conversations": labels.value_counts(),
        "with_pairs": own["conversation"].nunique(),
        "independent": own["cluster" if "cluster" in table else "conversation"].nunique(),
        "pairs": own.size(),
    }
    sizes = pd.DataFrame(counts).fillna(0).astype(int).rename_axis("group").sort_index()
    blank = {f"conversations with no {column}": len(described) - len(labels)}
    made = about(table)
    left_out = made.get("left_out", {}) | {why: n for why, n in blank.items() if n}
    table.attrs = {"accom": made | {"left_out": left_out}}
    return table, sizes.sort_values("pairs", ascending=False, kind="stable")


def check_column(described: pd.DataFrame, column: str) -> None:
    known = [str(name) for name in described if name not in ("conversation", "key")]
    if column not in known:
        raise InputError(
            f"Cannot group by {column!r}. These describe whole conversations: "
            f"{', '.join(known) or 'none'}. Columns that may identify people are not kept."
        )


def _compared(
    table: pd.DataFrame,
    sizes: pd.DataFrame,
    column: str,
    seed: int | None,
    options: dict[str, Any],
    fitting: dict[str, Any],
    rope: float | None,
) -> Result:
    seed = choose_seed(seed)
    made, fits, notes = about(table), {}, []
    left_out = dict(made["left_out"])
    for i, group in enumerate(sizes.index[sizes["independent"] >= MIN_CLUSTERS]):
        log.info("Group %s.", group)
        try:
            model = Model(table[table["group"] == group], **options)
        except TooLittleData as reason:
            notes.append(f"{group} was not fitted. {reason}")
            continue
        # Each fit takes four seeds, and groups' draws must be independent to be subtracted.
        fit = fits[group] = model.fit(seed + 4 * i, **fitting)
        dropped = fit.left_out
        for why in dropped.keys() - made["left_out"].keys():
            left_out[why] = left_out.get(why, 0) + dropped[why]
        notes += [f"No uptake for {group}. {fit.why_no_uptake}"] * bool(fit.why_no_uptake)
    if not fits:
        raise TooLittleData(
            f"None of the {len(sizes):,} values of {column!r} has {MIN_CLUSTERS} conversations "
            "that share no person and can be fitted. Merge groups, or put a numeric column in a "
            "formula."
        )
    sizes = sizes.assign(fitted=sizes.index.isin(fits))
    if not sizes["fitted"].all():
        why = f"pairs in groups not fitted (each needs {MIN_CLUSTERS} independent conversations)"
        left_out[why] = int(sizes.loc[~sizes["fitted"], "pairs"].sum())

    estimates = pd.concat([_labelled(fit.summary(), group) for group, fit in fits.items()])
    contrasts, said = _between_groups(fits, rope)
    inside = [
        _labelled(fit.contrast(a, b, rope).table, g)
        for g, fit in fits.items()
        for b, a in combinations(fit.directions, 2)
    ]
    estimates = judged(estimates.reset_index(drop=True), len(fits))
    for group, rows in estimates.groupby("group", sort=False):
        if short := who_follows(rows)[0]:
            said.append(f"In “{group}”: {short}")
    tables = {
        "estimates": estimates,
        "contrasts": contrasts,
        "direction_contrasts": judged(
            pd.concat([pd.DataFrame(), *inside], ignore_index=True), len(inside)
        ),
        "groups": _shown(sizes, column),
    }
    first = next(iter(fits.values())).model
    facts = {key: first.rows.about[key] for key in ("measure", "baseline")}
    matched = column in (made.get("within") or ())
    if not matched:
        notes.append(
            "Strangers come from all groups, so beta1 includes whatever style a group shares. "
            "To match them, start from the conversations and use the `matched` baseline."
        )
    if "cluster" in table and table.groupby("cluster")["group"].nunique().max() > 1:
        notes.append("Some people are in several groups. Contrasts treat groups as independent.")
    notes += [parity.PLACEBO_NOTE] * ("placebo" in estimates)
    every = [part for fit in fits.values() for part in fit.parts]
    return Result(
        f"Model `{first.spec.name}` by {column}, {facts['measure']} against the "
        f"`{facts['baseline']}` baseline, with strangers from "
        + ("the same group" if matched else "all groups"),
        tables,
        said,
        [*notes, f"All {len(every)} fits converged. Seed {seed}.", *made.get("notes", [])],
        left_out,
        facts
        | {
            "by": column,
            "model": first.spec.name,
            "seed": seed,
            "diagnostics": worst(f.diagnostics for f in every),
        },
    )


def _labelled(table: pd.DataFrame, group: Any) -> pd.DataFrame:
    return table.assign(group=group)[["group", *table.columns.drop("group", errors="ignore")]]


def _between_groups(fits: dict[str, Fit], rope: float | None) -> tuple[pd.DataFrame, list[str]]:
    pairs = list(combinations(fits, 2))
    found, names = [], []
    for b, a in pairs if len(fits) <= _ALL_PAIRS else pairs[: len(fits) - 1]:
        # Corpora may name their sides differently, as in user against opener.
        sides = [(d, d) for d in fits[a].directions if d in fits[b].directions]
        for x, y in sides or product(fits[a].directions, fits[b].directions):
            effects = fits[a].effects(a, {"direction": x}), fits[b].effects(b, {"direction": y})
            table = compare(*effects, fits[a].by_term(rope)).table
            table = table.drop(columns=["ratio", "ratio_lower", "ratio_upper"], errors="ignore")
            table.insert(1, "direction", x if x == y else f"{x} - {y}")
            found.append(table)
            names += [(a, b)] * len(table)
    if not found:
        return pd.DataFrame(), [
            "Only one group is large enough to fit: there is nothing to compare."
        ]
    contrasts = judged(pd.concat(found, ignore_index=True), len(names))
    clear = contrasts[contrasts["verdict"].isin(CLEAR)]
    said = [
        f"Allowing for their number, {len(clear)} of {len(contrasts)} contrasts between groups are "
        f"clear of zero{' and of their placebo' if 'placebo' in contrasts else ''}."
    ]
    for i, row in clear.nlargest(6, "p_direction").sort_index().to_dict("index").items():
        said.append(f"Replies by {row['direction']}. {sentence(names[i], row)}")
    return contrasts, said


def _shown(sizes: pd.DataFrame, column: str) -> pd.DataFrame:
    """The sizes, with small groups whose label could be a person's id added up in one row."""
    named = sizes["fitted"] | (column in _NEVER_PEOPLE)
    named |= (sizes["independent"] > 1) & (len(sizes) <= _NAMED)
    shown = sizes[named].reset_index()
    if named.all():
        return shown
    rest = {"group": f"({(~named).sum():,} too small to name)", **sizes[~named].sum()}
    return pd.concat([shown, pd.DataFrame([rest | {"fitted": False}])], ignore_index=True)
