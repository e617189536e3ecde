"""Comparing groups of conversations: topics, models, corpora or a column of your own."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Unpack

import pandas as pd

from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes import Fit
from accom_bayes.bayes.contrasts import check_rope, compare, sentence
from accom_bayes.bayes.rows import MIN_CLUSTERS
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.measures import EVERY_CATEGORY
from accom_bayes.pairs.gaps import COLUMNS, KEEP, about, one_measure, subset
from accom_bayes.pairs.saved import strata
from accom_bayes.pairs.turns import check_columns
from accom_bayes.plan import Choices
from accom_bayes.progress import progress
from accom_bayes.questions.provenance import from_fits
from accom_bayes.results import Result
from accom_bayes.sentences import PLACEBO_NOTE, who_follows
from accom_bayes.verdict import CLEAR, judged

_ALL_PAIRS = 8  # with more groups than this, each is compared with the largest
_NAMED = 20  # a column with more values than this may well list people
_NEVER_PEOPLE = ("topic", "model", "language")


@dataclass(frozen=True, repr=False, kw_only=True)
class Groups(Result):
    """`similarities` has the long table of each group that was fitted. It is not in `to_dict`."""

    similarities: dict[str, pd.DataFrame]


def by_group(
    source: Source,
    column: str,
    *,
    uptake: bool = True,
    rope: float | None = None,
    **choices: Unpack[Choices],
) -> Groups:
    """Fit each group of conversations apart, and contrast the groups' posteriors.

    Parameters
    ----------
    source : a corpus, or a long table, which brings its own strangers.
    column : `topic`, `model`, `source` (the corpus), or any that describes whole conversations.
    rope : the largest difference in beta1 that counts as none, as in `Fit.contrast`.
    **choices : those of `similarities`, with `model` and `effort`. The model is `paper` under that
        baseline, unless another is named. Strangers come from the reply's own group, except for
        topics under the `paper` baseline, which the paper did not match.

    Returns
    -------
    `estimates` by `group`, `contrasts` between groups, `direction_contrasts` within each, and
    `groups`, with the size of each, fitted or not.

    Examples
    --------
    >>> table = ab.by_group(corpus, "topic", uptake=False, seed=1).contrasts
    """
    check_rope(rope)
    analysis, labels = _labelled_conversations(
        Analysis.of(source, choices).vary(uptake=uptake), column
    )
    table = one_measure(analysis.table)
    group = table["conversation"].map(labels.dropna().to_dict()).astype("str")
    own = table[table["is_within"] == 1].groupby(group)
    counts = {
        "conversations": labels.value_counts(),
        "with_pairs": own["conversation"].nunique(),
        "independent": own["cluster" if "cluster" in table else "conversation"].nunique(),
        "pairs": own.size(),
    }
    sizes = pd.DataFrame(counts).fillna(0).astype(int).rename_axis("group").sort_index()
    sizes = sizes.sort_values("pairs", ascending=False, kind="stable")

    fits, parts, notes, model = {}, {}, [], analysis.as_published()
    shared = about(table).get("left_out", {})
    left_out = shared | {f"conversations with no {column}": int(labels.isna().sum())}
    for i, name in enumerate(progress(sizes.index[sizes["independent"] >= MIN_CLUSTERS], "Groups")):
        # Each fit takes four seeds, and groups' draws must be independent to be subtracted.
        part = analysis.on(subset(table, group == name)).vary(
            model=model, seed=analysis.seed + 4 * i
        )
        try:
            fit = fits[name] = part.fit
        except TooLittleData as reason:
            notes.append(f"{name} was not fitted. {reason}")
            continue
        parts[name] = part.table
        for why in fit.left_out.keys() - shared.keys():
            left_out[why] = left_out.get(why, 0) + fit.left_out[why]
        if fit.why_no_uptake:
            notes.append(f"Who follows whom cannot be said for {name}. {fit.why_no_uptake}")
    if not fits:
        raise TooLittleData(
            _why_none(column, sizes["independent"], "independent conversations with pairs")
        )
    sizes = sizes.assign(fitted=sizes.index.isin(fits))
    why = f"pairs in groups not fitted (each needs {MIN_CLUSTERS} independent conversations)"
    left_out[why] = int(sizes.loc[~sizes["fitted"], "pairs"].sum())

    tables, said = _compared(fits, rope)
    matched = column in strata(table) or len(sizes) == 1
    if not matched:
        notes.append(
            "Strangers come from all groups, so beta1 includes whatever style a group shares. "
            "To match them, start from the conversations and use the `matched` baseline."
        )
    if "cluster" in table and group.groupby(table["cluster"]).nunique().max() > 1:
        notes.append("Some people are in several groups. Contrasts treat groups as independent.")
    notes.append("Verdicts allow for the number of groups, and of contrasts.")
    if "placebo" in tables["estimates"]:
        notes.append(PLACEBO_NOTE)
    first = next(iter(fits.values())).model
    result = Groups(
        f"Model `{first.spec.name}` by {column}, {first.rows.about['measure']} against the "
        f"`{first.rows.about['baseline']}` baseline, with strangers from "
        + ("the same group" if matched else "all groups"),
        tables | {"groups": _shown(sizes, column)},
        said,
        notes,
        {why: n for why, n in left_out.items() if n},
        {"by": column},
        similarities=parts,
    )
    return from_fits(result, list(fits.values()), analysis.seed)


def _labelled_conversations(analysis: Analysis, column: str) -> tuple[Analysis, pd.Series]:
    """The analysis with strangers from each reply's group, and each conversation's label."""
    plan = analysis.plan
    if EVERY_CATEGORY in plan.measure or len(plan.measure) > 1:
        raise InputError("Compare groups on one measure at a time: name a single category.")
    saved = isinstance(analysis.source, pd.DataFrame)
    if saved:
        described = analysis.table.drop(columns=list(COLUMNS[1:]), errors="ignore")
    else:
        described = analysis.layout.conversations
    check_columns(described, [column], KEEP.format(column) if saved else "")
    described = described[["conversation", column]].drop_duplicates()
    if described["conversation"].duplicated().any():
        raise InputError(f"{column!r} varies within a conversation, so it cannot group them.")
    labels = described.set_index("conversation")[column].convert_dtypes().astype("str")
    if not (labels.value_counts() >= MIN_CLUSTERS).any():
        raise TooLittleData(_why_none(column, labels.value_counts(), "conversations"))
    if saved or (column, analysis.settled().baseline) == ("topic", "paper"):
        return analysis, labels
    return analysis.vary(within=[column, *plan.within]), labels


def _why_none(column: str, sizes: pd.Series, what: str) -> str:
    return (
        f"None of the {len(sizes):,} groups by {column!r} can be fitted: each needs {MIN_CLUSTERS} "
        f"{what}, and the largest has {max(sizes, default=0):,}. Merge groups, or put a numeric "
        "column in a formula."
    )


def _compared(
    fits: dict[str, Fit], rope: float | None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    estimates = [labelled(fit.summary(rope=rope), name) for name, fit in fits.items()]
    inside = [labelled(c.table, name) for name, fit in fits.items() for c in fit.contrasts(rope)]
    contrasts, said = _between_groups(fits, rope)
    tables = {
        "estimates": judged(pd.concat(estimates, ignore_index=True), len(fits)),
        "contrasts": contrasts,
        "direction_contrasts": judged(
            pd.concat([pd.DataFrame(), *inside], ignore_index=True), len(inside)
        ),
    }
    for name, rows in tables["estimates"].groupby("group", sort=False):
        if short := who_follows(rows)[0]:
            said.append(f"In “{name}”: {short}")
    return tables, said


def labelled(table: pd.DataFrame, group: Any) -> pd.DataFrame:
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
