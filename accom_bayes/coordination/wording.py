"""The findings, and the plain sentences that state them."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from accom_bayes.coordination.tables import ALL_CATEGORIES, EVERYONE
from accom_bayes.findings import claim, find
from accom_bayes.findings.forums import COVARIANCE_DIFFERENCE, SLOPE, SLOPE_DIFFERENCE
from accom_bayes.inference.verdict import NEGATIVE, POSITIVE
from accom_bayes.results import interval
from accom_bayes.sentences import capital, counted, listed, named
from accom_bayes.statement import Finding, Statement

_TRACKING = ("forum_tracks", "forum_tracks_inversely")
_FOLLOWING = ("group_follows", "group_follows_more")
_OPPOSITE = {POSITIVE: NEGATIVE, NEGATIVE: POSITIVE}


def sentences(tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any], main: str) -> list[str]:
    """`main` is the category of the headline: all together, or the only one."""
    dyads = counted(facts["dyads"], "dyad")
    lines = [f"{facts['replies']:,} replies; {facts['people']:,} people in {dyads}."]
    slopes = tables["adjusted"].assign(term=SLOPE)
    overall = slopes[slopes["direction"] == EVERYONE]
    if len(estimated := overall.dropna(subset="estimate")):
        lines += _tracking(estimated, main)
        # Where each group is one person, comparing groups asks what `influence` does.
        if facts["pairs"] > slopes["direction"].nunique() - 1:
            for _, contrasts in tables["contrasts"].groupby(["direction", "versus"], sort=False):
                lines += _groups(contrasts, slopes, main)
        lines.append(_influence(tables["influence"]))
    if len(blank := overall.dropna(subset="note")):
        reasons = [
            f"{_categories(rows['category'])}: {note}" for note, rows in blank.groupby("note")
        ]
        lines.append(f"No slope can be estimated for {'; '.join(reasons)}.")
    return lines + _published(tables["accommodation"], facts["settings"]["min_replies"])


def _tracking(overall: pd.DataFrame, main: str) -> list[str]:
    """What the slopes of everyone show, in the headline and then in single categories."""
    findings, lines = find(overall, _TRACKING, ["category"]), list[str]()
    for row in overall[overall["category"] == main].to_dict("records"):
        shown = [finding for finding in findings if finding["category"] == main]
        said = claim(*shown) if shown else "it is unclear whether people in general track prompts"
        text = (
            f"At given lengths, {said}: in {_categories([main])}, the slope of the reply's rate "
            f"on the prompt's is {interval(row)}."
        )
        lines.append(Statement(text, said))
    lines += _single_categories(findings, main)
    if any(finding["kind"] == "forum_tracks" for finding in findings):
        lines.append(
            "Following gives a positive slope, and so does a topic that moves both people."
        )
    return lines


def _groups(contrasts: pd.DataFrame, slopes: pd.DataFrame, main: str) -> list[str]:
    """What `contrasts`, the rows of one direction against its reverse, show of either."""
    first, second = contrasts[["direction", "versus"]].iloc[0]
    rows = [contrasts, _reversed(contrasts)]
    for direction, versus in ((first, second), (second, first)):
        rows.append(slopes[slopes["direction"] == direction].assign(versus=versus))
    findings = find(pd.concat(rows), _FOLLOWING, ["versus", "category"])
    shown = {finding["kind"]: finding for finding in findings if finding["category"] == main}

    lines: list[str] = []
    for finding in shown.values():
        figure = f"{named(finding['term'])} {interval(finding)}"
        text = f"In {_categories([main])}, {claim(finding)} ({figure})."
        if finding["kind"] == "group_follows":
            text += f" For {finding['versus']} it is not shown, which does not rule it out."
        lines.append(Statement(text, finding))
    headline = contrasts[contrasts["category"] == main].set_index("term")
    if len(headline) and "group_follows_more" not in shown:
        figures = "; ".join(
            f"{named(term)} {interval(headline.loc[term])}"
            for term in (SLOPE_DIFFERENCE, COVARIANCE_DIFFERENCE)
        )
        lines.append(
            f"In {_categories([main])}, the data do not show whether following is stronger for "
            f"{first} or for {second} (the first less the second: {figures}). That takes a "
            "positive slope, and both differences clear with the same sign."
        )
    return lines + _single_categories(findings, main)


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


def _single_categories(findings: list[Finding], main: str) -> list[Statement]:
    """A sentence for each kind and direction, which names the categories where it holds."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in (finding for finding in findings if finding["category"] != main):
        alike.setdefault((finding["kind"], finding["direction"]), []).append(finding)
    return [
        Statement(f"{capital(claim(*same))} in {_categories(f['category'] for f in same)}.", *same)
        for same in alike.values()
    ]


def _influence(table: pd.DataFrame) -> str:
    if table.empty:
        return "No one both answers and is answered often enough for influence to be measured."
    tested = table["person"].nunique()
    findings = find(table.assign(direction=EVERYONE), ["influence"], ["category", "person"])
    if not findings:
        return (
            "Taken one at a time, no person is shown to follow their partners more, or less, than "
            f"they are followed ({tested:,} tested)."
        )
    return Statement(
        f"There is influence: {claim(*findings)} (both differences are clear for "
        f"{counted(len(findings), 'speaker')} of {tested:,}, allowing for their number).",
        *findings,
    )


def _published(table: pd.DataFrame, min_replies: int) -> list[str]:
    """These describe the published score, and assert nothing about the speakers."""
    lines = []
    scored = table.dropna(subset="estimate")
    if len(scored):
        low, high = scored["estimate"].min(), scored["estimate"].max()
        span = f"is {low:+.3f}" if len(scored) == 1 else f"runs from {low:+.3f} to {high:+.3f}"
        lines.append(
            f"The published score of accommodation {span}. It does not allow for length, and is "
            "raised wherever long prompts get long replies."
        )
    if len(scored) < len(table):
        lines.append(
            f"No pair qualifies for a published score in "
            f"{_categories(table.loc[table['estimate'].isna(), 'category'])}: that takes "
            f"{min_replies} replies to prompts that have the category."
        )
    return lines


def _categories(names: Iterable[Any]) -> str:
    """Quoted, since categories have names such as "i" and "you"."""
    return listed(f"{name} together" if name == ALL_CATEGORIES else repr(name) for name in names)
