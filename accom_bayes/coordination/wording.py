"""The findings, and the plain sentences that state them."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from accom_bayes.coordination.posterior import ALL, EVERYONE, is_main
from accom_bayes.findings import claim, find
from accom_bayes.findings.forums import COVARIANCE_DIFFERENCE, SLOPE, SLOPE_DIFFERENCE
from accom_bayes.inference.verdict import NEGATIVE, POSITIVE
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, counted, listed, named
from accom_bayes.statement import Finding, Statement

_TRACKING = ("forum_tracks", "forum_tracks_inversely")
_FOLLOWING = ("group_follows", "group_follows_more")
_OPPOSITE = {POSITIVE: NEGATIVE, NEGATIVE: POSITIVE}


def sentences(result: Result) -> list[str]:
    size = result.facts
    dyads = counted(size["dyads"], "dyad")
    out = [f"{size['replies']:,} replies; {size['people']:,} people in {dyads}."]
    slopes = result.adjusted.assign(term=SLOPE)
    overall = slopes[slopes["direction"] == EVERYONE]
    if len(estimated := overall.dropna(subset="estimate")):
        main = next(iter(estimated.loc[is_main(estimated), "category"]), None)
        out += _tracking(estimated, main)
        # Where each group is one person, comparing groups asks what `influence` does.
        if size["pairs"] > slopes["direction"].nunique() - 1:
            for _, contrasts in result.contrasts.groupby(["direction", "versus"], sort=False):
                out += _groups(contrasts, slopes, main)
        out.append(_influence(result.influence))
    if len(silent := overall.dropna(subset="note")):
        reasons = [f"{_list(rows['category'])}: {note}" for note, rows in silent.groupby("note")]
        out.append(f"No slope can be estimated for {'; '.join(reasons)}.")
    return out + _published(result)


def _tracking(overall: pd.DataFrame, main: str | None) -> list[str]:
    """`main` is the category of the headline: all together, or the only one."""
    found, out = find(overall, _TRACKING, ["category"]), list[str]()
    for row in overall[overall["category"] == main].to_dict("records"):
        shown = [finding for finding in found if finding["category"] == main]
        said = claim(*shown) if shown else "it is unclear whether people in general track prompts"
        text = (
            f"At given lengths, {said}: in {_list([main])}, the slope of the reply's rate on the "
            f"prompt's is {interval(row)}."
        )
        out.append(Statement(text, said))
    out += _single_categories(found, main)
    if any(finding["kind"] == "forum_tracks" for finding in found):
        out.append("Following gives a positive slope, and so does a topic that moves both people.")
    return out


def _groups(contrasts: pd.DataFrame, slopes: pd.DataFrame, main: str | None) -> list[str]:
    """What `contrasts`, the rows of one direction against its reverse, show of either."""
    first, second = contrasts[["direction", "versus"]].iloc[0]
    rows = [contrasts, _reversed(contrasts)]
    for direction, versus in ((first, second), (second, first)):
        rows.append(slopes[slopes["direction"] == direction].assign(versus=versus))
    found = find(pd.concat(rows), _FOLLOWING, ["versus", "category"])
    shown = {finding["kind"]: finding for finding in found if finding["category"] == main}

    out: list[str] = []
    for finding in shown.values():
        text = (
            f"In {_list([main])}, {claim(finding)} ({named(finding['term'])} {interval(finding)})."
        )
        if finding["kind"] == "group_follows":
            text += f" For {finding['versus']} it is not shown, which does not rule it out."
        out.append(Statement(text, finding))
    headline = contrasts[contrasts["category"] == main].set_index("term")
    if len(headline) and "group_follows_more" not in shown:
        figures = "; ".join(
            f"{named(term)} {interval(headline.loc[term])}"
            for term in (SLOPE_DIFFERENCE, COVARIANCE_DIFFERENCE)
        )
        out.append(
            f"In {_list([main])}, the data do not show whether following is stronger for {first} "
            f"or for {second} (the first less the second: {figures}). That takes a positive slope, "
            "and both differences clear with the same sign."
        )
    return out + _single_categories(found, main)


def _reversed(contrasts: pd.DataFrame) -> pd.DataFrame:
    """The same contrasts, as the second direction less the first."""
    return contrasts.assign(
        direction=contrasts["versus"],
        versus=contrasts["direction"],
        estimate=-contrasts["estimate"],
        lower=-contrasts["upper"],
        upper=-contrasts["lower"],
        verdict=contrasts["verdict"].replace(_OPPOSITE),
    )


def _single_categories(found: list[Finding], main: str | None) -> list[Statement]:
    """A sentence for each kind and direction, which names the categories where it holds."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in (finding for finding in found if finding["category"] != main):
        alike.setdefault((finding["kind"], finding["direction"]), []).append(finding)
    return [
        Statement(f"{capital(claim(*same))} in {_list(f['category'] for f in same)}.", *same)
        for same in alike.values()
    ]


def _influence(table: pd.DataFrame) -> str:
    if table.empty:
        return "No one both answers and is answered often enough for influence to be measured."
    tested = table["person"].nunique()
    found = find(table.assign(direction=EVERYONE), ["influence"], ["category", "person"])
    if not found:
        return (
            "Taken one at a time, no person is shown to follow their partners more, or less, than "
            f"they are followed ({tested:,} tested)."
        )
    return Statement(
        f"There is influence: {claim(*found)} (both differences are clear for "
        f"{counted(len(found), 'speaker')} of {tested:,}, allowing for their number).",
        *found,
    )


def _published(result: Result) -> list[str]:
    """These describe the published score, and assert nothing about the speakers."""
    table, out = result.accommodation, []
    scored = table.dropna(subset="estimate")
    if len(scored):
        low, high = scored["estimate"].min(), scored["estimate"].max()
        span = f"is {low:+.3f}" if len(scored) == 1 else f"runs from {low:+.3f} to {high:+.3f}"
        out.append(
            f"The published score of accommodation {span}. It does not allow for length, and is "
            "raised wherever long prompts get long replies."
        )
    if len(scored) < len(table):
        out.append(
            f"No pair qualifies for a published score in "
            f"{_list(table.loc[table['estimate'].isna(), 'category'])}: that takes "
            f"{result.facts['settings']['min_replies']} replies to prompts that have the category."
        )
    return out


def _list(names: Iterable[Any]) -> str:
    """Quoted, since categories have names such as "i" and "you"."""
    return listed(f"{ALL} together" if name == ALL else repr(name) for name in names)
