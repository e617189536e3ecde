"""Comparing groups of conversations, speakers or turns: topics, corpora or a column of your own."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any, Unpack

import numpy as np
import pandas as pd

from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes import Fit, scope
from accom_bayes.bayes.contrasts import RATIOS, check_rope, compare, sentence
from accom_bayes.bayes.model import SEEDS
from accom_bayes.bayes.rows import merging_notes
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.verdict import CLEAR
from accom_bayes.pairs.enough import MIN_LOCAL
from accom_bayes.pairs.gaps import about, subset
from accom_bayes.pairs.table import column_name
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.plan import Choices
from accom_bayes.progress import progress
from accom_bayes.questions import slopes
from accom_bayes.questions.grouping import Grouping, grouped, in_order, why_none
from accom_bayes.questions.provenance import from_fits
from accom_bayes.questions.ranks import ranks
from accom_bayes.results import Result
from accom_bayes.sentences import PLACEBO_NOTE
from accom_bayes.verdict import judged, stricter

MOST_GROUPS = 100
_ALL_PAIRS = 8  # with more groups than this, each is compared with the first
_NAMED = 20  # a column with more values than this may well list people
_NEVER_PEOPLE = ("topic", "model", "language")


@dataclass(frozen=True, repr=False, kw_only=True)
class Groups(Result):
    """`similarities` has the long table of each group that was fitted. It is not in `to_dict`."""

    similarities: dict[str, pd.DataFrame]

    def brief(self, kept: int = 1) -> Result:
        """Without the groups' own verdicts: one clear beside one unclear is no difference."""
        estimates = self.estimates.drop(columns="verdict", errors="ignore")
        return Result.brief(replace(self, tables=self.tables | {"estimates": estimates}), kept)


def by_group(
    source: Source,
    column: str,
    *,
    uptake: bool = True,
    rope: float | None = None,
    **choices: Unpack[Choices],
) -> Groups:
    """Fit each group apart, and contrast the groups' posteriors. A number also gives a slope.

    Parameters
    ----------
    source : a corpus, or a long table, which brings its own strangers.
    column : `topic`, `model`, `source` (the corpus), or any that describes conversations, speakers
        or turns; `partner_NAME` is of the turn answered. `C(NAME)` takes numbers as labels.
    rope : the largest difference in beta1 that counts as none, as in `Fit.contrast`.
    **choices : those of `similarities`, with `model` and `effort`. The model is `paper` under that
        baseline, unless another is named. Strangers come from the reply's own group, except for
        topics under the `paper` baseline, which the paper did not match.

    Returns
    -------
    `estimates` by `group`, `contrasts` between groups, `direction_contrasts` within each, and
    `groups`, with the size of each, fitted or not. With more than two, their `ranks`; for numbers
    and dates, `slopes`. A contrast is the later group less the earlier, in sorted order.

    Examples
    --------
    >>> table = ab.by_group(corpus, "topic", uptake=False, seed=1).contrasts
    """
    check_rope(rope)
    grouping = grouped(Analysis.of(source, choices).vary(uptake=uptake), column)
    analysis, table, column = grouping.analysis, grouping.table, grouping.column
    sizes = _sizes(grouping)
    if (many := int((sizes["pairs"] >= MIN_CLUSTERS).sum())) > MOST_GROUPS:
        raise InputError(
            f"{column!r} makes {many:,} groups, and at most {MOST_GROUPS} are fitted apart. Merge "
            f"them, or pool them: add (1 | {column}) to a --formula."
        )
    fits, parts, notes = _fitted(grouping, sizes)
    tables, said, every = {}, [], list(fits.values())
    if grouping.numbers is not None:
        terms = ["beta1", "uptake"] if uptake else ["beta1"]
        tables["slopes"], more = slopes.slopes(grouping, terms, analysis.seed + SEEDS * len(sizes))
        said = [slopes.sentence(row, grouping) for row in tables["slopes"].to_dict("records")]
        every += more
    if not every:
        raise TooLittleData(
            why_none(column, sizes["independent"], "independent conversations with pairs")
        )
    tables |= (compared := _compared(fits, rope))[0]
    said += compared[1] if len(fits) > 1 or grouping.numbers is None else []
    sizes = sizes.assign(fitted=sizes.index.isin(fits))

    facts, matched = every[0].model.rows.about, grouping.matched or len(sizes) == 1
    said += (whom := scope.of_table(table))
    if whom and not grouping.by_turn:
        said.append(f"A difference among so few people is no evidence about {column} in general.")
    left_out = _left_out(grouping, sizes, list(fits.values()))
    used = sum(fit.model.rows.about["pairs"] for fit in fits.values())
    used = max(used, every[len(fits)].model.rows.about["pairs"]) if every[len(fits) :] else used
    said += scope.coverage(about(table) | {"pairs": used, "left_out": left_out}, sloped=False)
    result = Groups(
        f"Model `{every[0].model.spec.name}` by {column}, {facts['measure']} against the "
        f"`{facts['baseline']}` baseline from " + ("the same group" if matched else "all groups"),
        tables | {"groups": _shown(sizes, column)},
        said,
        notes := notes + _notes(grouping, matched, tables["estimates"]),
        left_out,
        {"by": column},
        cautions=notes,
        similarities=parts,
    )
    return from_fits(result, every, analysis.seed, caveated=bool(fits), scoped=False)


def _sizes(grouping: Grouping) -> pd.DataFrame:
    """In an order that owes nothing to the sizes, so that a contrast keeps its sign."""
    table, labels = grouping.table, grouping.labels
    own = table[table["is_within"] == 1].groupby(labels, observed=True)
    counts = {
        "conversations": own["conversation"].nunique(),
        "independent": own["cluster" if "cluster" in table else "conversation"].nunique(),
        "pairs": own.size(),
    }
    sizes = pd.DataFrame(counts).rename_axis("group")
    sizes.insert(1, "with_pairs", sizes["conversations"])
    sizes.index = sizes.index.astype("str")
    if grouping.numbers is not None:
        return sizes.iloc[np.argsort(grouping.numbers.groupby(labels, observed=True).min())]
    if (read := grouping.conversations) is not None:
        sizes = sizes.reindex(read.index.rename("group"), fill_value=0).assign(conversations=read)
    return sizes.loc[in_order(sizes.index)]


def _fitted(
    grouping: Grouping, sizes: pd.DataFrame
) -> tuple[dict[str, Fit], dict[str, pd.DataFrame], list[str]]:
    analysis, table, fits, parts, notes = grouping.analysis, grouping.table, {}, {}, []
    model = analysis.as_published()
    if grouping.by_turn:
        table = table.drop(columns=list(SCORES[1:]), errors="ignore")
    large = (
        sizes["pairs"] >= MIN_LOCAL if "stretch" in table else sizes["independent"] >= MIN_CLUSTERS
    )
    for i, name in enumerate(progress(sizes.index[large], "Groups")):
        # Groups' draws must be independent to be subtracted.
        part = analysis.on(subset(table, grouping.labels == name))
        part = part.vary(model=model, seed=analysis.seed + SEEDS * i)
        try:
            fit = fits[name] = part.fit
        except TooLittleData as reason:
            notes.append(f"{name} was not fitted. {reason}")
            continue
        parts[name] = part.table
        if fit.why_no_uptake and not (grouping.by_turn and fit.scores):
            notes.append(f"Who follows whom cannot be said for {name}. {fit.why_no_uptake}")
    return fits, parts, notes


def _left_out(grouping: Grouping, sizes: pd.DataFrame, fits: list[Fit]) -> dict[str, int]:
    table, blank = grouping.table, grouping.labels.isna()
    counts = Counter(shared := about(table).get("left_out", {}))
    for fit in fits:
        counts.update({why: n for why, n in fit.left_out.items() if why not in shared})
    unlabelled = blank.groupby(table["conversation"], observed=True).transform("all")
    counts[f"conversations with no {grouping.column}"] = table["conversation"][unlabelled].nunique()
    counts[f"pairs with no {grouping.column}"] = (blank & ~unlabelled).sum() // 2
    need = (
        f"{MIN_LOCAL} replies"
        if "stretch" in table
        else f"{MIN_CLUSTERS} independent conversations"
    )
    counts[f"pairs in groups not fitted (each needs {need})"] = sizes["pairs"][
        ~sizes["fitted"]
    ].sum()
    return {why: int(n) for why, n in counts.items() if n}


def _notes(grouping: Grouping, matched: bool, estimates: pd.DataFrame) -> list[str]:
    table = grouping.table
    notes = merging_notes(about(table), [column_name(grouping.column)])
    if not matched:
        notes.append(
            "Strangers come from all groups, so beta1 includes whatever style a group shares. "
            "To match them, start from the conversations and use the `matched` baseline."
        )
    if grouping.column == "language":
        notes.append(
            "Languages differ in their words and lists, which alone can change a term's size."
        )
    if grouping.by_turn:
        notes.append(
            f"There is no net uptake by {grouping.column}: it describes single turns, so it picks "
            "other replies when a conversation is read backwards."
        )
    if "cluster" in table and grouping.labels.groupby(table["cluster"]).nunique().max() > 1:
        notes.append("Some people are in several groups. Contrasts treat groups as independent.")
    notes.append("Verdicts allow for the number of groups, and of contrasts. None shows a cause.")
    return notes + ([PLACEBO_NOTE] if "placebo" in estimates else [])


def _compared(
    fits: dict[str, Fit], rope: float | None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    if not fits:
        return dict.fromkeys(("estimates", "contrasts", "direction_contrasts"), pd.DataFrame()), []
    estimates = [labelled(fit.summary(rope=rope), name) for name, fit in fits.items()]
    inside = [labelled(c.table, name) for name, fit in fits.items() for c in fit.contrasts(rope)]
    contrasts, said = _between_groups(fits, rope)
    tables = {
        "estimates": stricter(pd.concat(estimates, ignore_index=True), len(fits)),
        "contrasts": contrasts,
        "direction_contrasts": judged(
            pd.concat([pd.DataFrame(), *inside], ignore_index=True), len(inside)
        ),
    }
    if len(fits) > 2:
        tables["ranks"] = ranks(fits)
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
            table = table.drop(columns=RATIOS, errors="ignore")
            table.insert(1, "direction", x if x == y else f"{x} - {y}")
            found.append(table)
            names += [((a, b), (x, y))] * len(table)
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
        said.append(sentence(row, *names[i]))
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
