"""Verdicts in plain words, graded: alike, tracks, follows. Only an experiment shows adapting."""

import re
from typing import Any

import pandas as pd

from accom_bayes.results import interval, number
from accom_bayes.verdict import CLEAR, NEGATIVE, NEGLIGIBLE, POSITIVE, UNCLEAR, grades

MEANING = (
    "Uptake is the share of a change in the partner's rates that the next reply takes up. A topic "
    "that moves both speakers gives it too, but as much in the conversation read backwards "
    "(reversed uptake). Net uptake is the difference: how much more a side follows than it leads."
)
PLACEBO_NOTE = (
    "`placebo` is what the `paper` baseline gives when the partner is a stranger too, so that no "
    "one can have followed anyone. Read each estimate against it, and not only against zero."
)
# By what a reply is compared with: one such turn, and the name of the gap.
AGAINST = {
    "strangers": ("a stranger's", "the gap over strangers"),
    "own": ("one from another conversation", "the gap over other conversations"),
    "local": ("the partner's other turns nearby", "local likeness"),
}
_SAYS = {
    "beta1": {
        POSITIVE: "{replies} are more like the turn they answer than like {other}",
        NEGATIVE: "{replies} are less like the turn they answer than like {other}",
        NEGLIGIBLE: "{replies} are as like {other} as the turn they answer, {within}",
        UNCLEAR: "it is unclear whether {replies} are more like the turn they answer than {other}",
    },
    "beta3": {
        POSITIVE: "for {replies} {gap} rises {over}",
        NEGATIVE: "for {replies} {gap} falls {over}",
        NEGLIGIBLE: "for {replies} {gap} is steady {over}, {within} a turn",
        UNCLEAR: "it is unclear whether that gap changes {over} for {replies}",
    },
    "uptake": {
        POSITIVE: "{replies} track the partner's last turn",
        NEGATIVE: "{replies} are less like the partner's last turn than the one before it",
        NEGLIGIBLE: "{replies} do not track the partner's last turn, {within}",
        UNCLEAR: "it is unclear whether {replies} track the partner's last turn",
    },
}
SIDES = ("user", "model", "opener", "responder")
_OVER = {True: "within conversations", False: "over turns, across the conversations still going"}


def side(direction: str) -> str:
    if direction in SIDES:
        return f"the {direction}"
    if direction == "all":
        return "the speaker"
    if direction == "other":
        return "anyone else"
    if direction.isdigit():
        return f"role {direction}"
    if re.fullmatch(r"[A-Za-z]", direction):
        return f"speaker {direction}"
    # A role is a common noun. A name, a code or a neutral label stands alone.
    common = re.fullmatch(r"[a-z][a-z _-]+[a-z]", direction)
    return f"the {direction.replace('_', ' ')}" if common else direction


def constant_side(direction: str) -> str:
    return (
        f"Every message by {side(direction)} is the same, within each conversation or throughout, "
        "so it is not speech that could follow or be followed. If it is an instruction or a "
        "condition, name the column of what was really said, with --column prompt= or text=."
    )


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def continued(text: str) -> str:
    """A sentence of ours as the rest of another. One that opens with a name keeps its capital."""
    ours = re.match(r"(The|Both|Role|Speaker|Anyone|It|Net|Uptake|Beta\d) ", text)
    return text[0].lower() + text[1:] if ours else text


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def named(term: str) -> str:
    return term.replace("_", " ")


def listed(names: Any) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def sentences(
    estimates: pd.DataFrame, within: bool = True, against: str = "strangers"
) -> list[str]:
    """One for each row of beta1, beta3 and uptake. `within` says what kind of slope beta3 is."""
    return [
        _sentence(row, within, against)
        for term in _SAYS
        for row in estimates[estimates["term"] == term].to_dict("records")
    ]


def who_follows(estimates: pd.DataFrame) -> tuple[str, list[str]]:
    """A short answer, and the sentences behind it. Both are empty without net uptake."""
    net = estimates[estimates["term"] == "net_uptake"].set_index("direction")
    if net.empty or "uptake" not in set(estimates["term"]):
        return "", []
    shown = grades(estimates)
    followers = list(shown.index[shown["follows"]])
    if not followers:
        figures = "; ".join(f"{side(str(d))}: {interval(row)}" for d, row in net.iterrows())
        short = "The data do not show that either side leads"
        if len(shown) > 2:
            short = "The data do not show that any role leads"
        elif len(shown) == 2 and shown["tracks"].all():
            short = "Both sides track each other, and neither clearly leads"
        said = [f"{short} (net uptake of {figures})."]
        if shown["tracks"].any():
            said.append("A shared topic would look the same, and so would equal following.")
        return f"{short}.", said

    def claim(direction: str) -> str:
        other = side(shown.index.drop(direction)[0]) if len(shown) == 2 else "its partners"
        return f"{capital(side(direction))} follows {other} more than the reverse"

    said = [f"{claim(d)} (net uptake {interval(net.loc[d])})." for d in followers]
    said.append("That may be following in topic rather than in style.")
    if led := [side(d) for d in net.index[net["verdict"] == NEGATIVE]]:
        said.append(
            f"Net uptake is negative for {listed(led)}, as it is for any side that is followed: "
            "that is no sign of divergence."
        )
    return " ".join(f"{claim(d)}, in style or in topic." for d in followers), said


def at_the_edge(estimates: pd.DataFrame) -> list[str]:
    """An interval's end is itself uncertain, by about a twentieth of an sd."""
    nearest = estimates[["lower", "upper"]].abs().min(axis=1)
    rows = estimates[
        (nearest < 0.15 * estimates["sd"]) & estimates["term"].isin([*_SAYS, "net_uptake"])
    ]
    names = [f"{named(row.term)} for {side(row.direction)}" for row in rows.itertuples()]
    if not names or estimates["direction"].nunique() > 2:
        return []
    return [f"Borderline, so that another seed could change the verdict: {listed(names)}."]


def _sentence(row: dict[str, Any], within: bool, against: str) -> str:
    words = {
        "replies": f"{side(row['direction'])}'s replies",
        "within": f"to within {row.get('rope', 0):.2g}",
        "over": _OVER[within],
        **dict(zip(("other", "gap"), AGAINST[against], strict=True)),
    }
    claim, figures = _SAYS[row["term"]][row["verdict"]], f"{row['term']} {interval(row)}"
    if (against, row["term"]) == ("local", "beta1"):
        figures = f"local likeness, {figures}"
    if pd.isna(row.get("placebo")):
        return capital(f"{claim.format(**words)} ({figures}).")
    alone = f"strangers alone give {number(row['placebo'], signed=True)} with this baseline"
    if row["verdict"] not in CLEAR:
        claim = "for {replies}, " + row["term"] + " is not clear of both zero and its placebo"
    return capital(f"{claim.format(**words)} ({figures}; {alone}).")
