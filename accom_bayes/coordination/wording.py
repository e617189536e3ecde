"""The conclusions, and the plain sentences that state them."""

from typing import Any

import pandas as pd

from accom_bayes.coordination.posterior import ALL, EVERYONE, is_main
from accom_bayes.results import Result, interval
from accom_bayes.verdict import NEGATIVE, POSITIVE, UNCLEAR, verdict

# Only the main estimate is judged by its 95% interval. Everything else is a search among
# categories, and each such search may err this often, so that a corpus of noise stays quiet.
SEARCH_LEVEL = 0.01


def findings(table: pd.DataFrame) -> pd.Series:
    """The verdict of each row that has an estimate. The main rows share the 5%."""
    table = table.dropna(subset="estimate")
    main = is_main(table)
    tried = main.map({True: main.sum(), False: (~main).sum() * 0.05 / SEARCH_LEVEL})
    return pd.Series(map(verdict, table.to_dict("records"), tried), table.index, dtype="str")


def with_verdicts(table: pd.DataFrame, apart: pd.Series | None = None) -> pd.DataFrame:
    """The table with `findings`, judged apart for each value of `apart`."""
    parts = [table] if apart is None else [rows for _, rows in table.groupby(apart)]
    return table.assign(verdict=pd.concat([pd.Series(dtype="str"), *map(findings, parts)]))


def influenced(influence: pd.DataFrame) -> list[str]:
    """The categories in which some people follow their partners more than they are followed."""
    return list(influence.loc[influence["p_value"] <= SEARCH_LEVEL, "category"])


def sentences(result: Result) -> list[str]:
    size = result.facts
    out = [f"{size['replies']:,} replies; {size['people']:,} people in {size['dyads']:,} dyads."]
    overall = result.adjusted.loc[lambda t: t["direction"] == EVERYONE]
    if overall["estimate"].notna().any():
        out += [_accommodation(overall), *_groups(result), _influence(result), *_symmetry(result)]
    if len(silent := overall.dropna(subset="note")):
        reasons = [f"{_list(rows['category'])}: {note}" for note, rows in silent.groupby("note")]
        out.append(
            f"Nothing can be learned, once lengths are allowed for, from {'; '.join(reasons)}."
        )
    return out + _published(result)


def _accommodation(overall: pd.DataFrame) -> str:
    found, text = overall["verdict"].dropna(), "Allowing for the lengths of prompt and reply:"
    rows = overall.loc[found.index]
    main = is_main(rows)
    for row in rows[main].itertuples():
        said = {
            POSITIVE: "people accommodate",
            UNCLEAR: "there is no clear sign of accommodation overall",
            NEGATIVE: "people diverge",
        }[found[row.Index]]
        what = "a category" if row.category == ALL else f"the category {row.category!r}"
        text = (
            f"{text[:-1]}, {said}. When a prompt has {what}, the chance that the reply has it "
            f"changes{' on average' if row.category == ALL else ''} by {interval(row._asdict())}."
        )
    if not main.all():
        text += " " + _standouts(
            rows[~main], found, "Accommodation is clear", "Divergence is clear"
        )
    if POSITIVE in set(found):
        text += " A topic that moves both people would look the same."
    return text


def _groups(result: Result) -> list[str]:
    table, out = result.contrasts, []
    found = table["verdict"]
    for (first, second), rows in table.groupby(["direction", "versus"], sort=False):
        main, parts = is_main(table)[rows.index], []
        for row in rows[main].itertuples():
            said = {POSITIVE: "higher", NEGATIVE: "lower"}.get(row.verdict, "not clearly different")
            link = "and" if row.verdict == UNCLEAR else "than"
            parts.append(
                f"Accommodation is {said} for {first} {link} for {second}: the difference is "
                f"{interval(row._asdict())}."
            )
        if not main.all():
            lead = "" if parts else f"Accommodation for {first}, against {second}. "
            parts.append(
                lead + _standouts(rows[~main], found, "It is clearly higher", "It is clearly lower")
            )
        out.append(" ".join(parts))
    return out


def _standouts(rows: pd.DataFrame, found: pd.Series, above: str, below: str) -> str:
    """Name the categories that survive the allowance for how many were tried."""
    parts = [
        f"{phrase} in {_list(names)}."
        for phrase, side in ((above, POSITIVE), (below, NEGATIVE))
        if len(names := rows.loc[found[rows.index] == side, "category"])
    ]
    return " ".join(parts) or "No single category stands out, given how many were tried."


def _influence(result: Result) -> str:
    table = result.influence
    if table.empty:
        return (
            "No two people answer each other in both directions, so influence cannot be measured."
        )
    test = f"sign-flip test, least p = {table['p_value'].min():.2g}"
    if names := influenced(table):
        return (
            "There is influence: some people follow their partners consistently more than they "
            f"are followed, in {_list(names)} ({test})."
        )
    return (
        "There is no clear sign of influence, that is, of some people following their partners "
        f"consistently more than they are followed ({test}; we ask for {SEARCH_LEVEL})."
    )


def _symmetry(result: Result) -> list[str]:
    # Where no one is seen to follow, the shares would describe only the prior.
    overall = result.adjusted.loc[lambda t: t["direction"] == EVERYONE].dropna(subset="estimate")
    main = overall.loc[is_main(overall) & (overall["verdict"] == POSITIVE), "category"]
    rows = result.symmetry[result.symmetry["category"].isin(main)]
    shares = [
        f"{r.kind} {r.estimate:.0%} ({r.lower:.0%} to {r.upper:.0%})" for r in rows.itertuples()
    ]
    rope = result.facts["settings"]["rope"]
    lead = f"Counting less than {rope:g} as none, the shares of dyads are"
    return [f"{lead}: {', '.join(shares)}. They depend on that threshold."] if shares else []


def _published(result: Result) -> list[str]:
    table, out = result.accommodation, []
    scored = table.dropna(subset="estimate")
    if len(scored):
        low, high = scored["estimate"].min(), scored["estimate"].max()
        span = f"is {low:+.3f}" if len(scored) == 1 else f"runs from {low:+.3f} to {high:+.3f}"
        out.append(
            f"As published, accommodation {span}. That score does not allow for length, and is "
            "raised wherever long prompts get long replies."
        )
    if len(scored) < len(table):
        out.append(
            f"No pair qualifies for a published score in "
            f"{_list(table.loc[table['estimate'].isna(), 'category'])}: that takes "
            f"{result.facts['settings']['min_replies']} replies to prompts that have the category."
        )
    if len(status := result.status.dropna(subset="estimate")):
        top = status.loc[status["estimate"].abs().idxmax()]
        out.append(
            f"The largest of {len(status)} correlations between published influence and a "
            f"difference in status is {top['estimate']:+.2f} ({top['attribute']}; category "
            f"{top['category']!r}; {top['dyads']:,} dyads). The largest of many overstates."
        )
    return out


def _list(names: Any) -> str:
    """Quoted, since categories have names such as "i" and "you"."""
    *first, last = (f"{ALL} together" if name == ALL else repr(name) for name in names)
    return f"{', '.join(first)} and {last}" if first else last
