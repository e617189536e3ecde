"""A fit's answer in three plain sentences: alike, who follows, and whether that grows."""

from collections.abc import Collection

import pandas as pd

from accom_bayes.sentences import AGAINST, capital, continued, listed, side, who_follows
from accom_bayes.verdict import NEGATIVE, NEGLIGIBLE, POSITIVE, UNCLEAR, grades

_ALIKE = {
    POSITIVE: "{whose} replies are more like the turn they answer than like {other}",
    NEGATIVE: "{whose} replies are less like the turn they answer than like {other}",
    NEGLIGIBLE: "{whose} replies are about as like the turn they answer as like {other}",
    UNCLEAR: "it is unclear whether {whose} replies are more like the turn they answer than like "
    "{other}",
}
_GROWS = {
    POSITIVE: "likeness grows {over}{who}",
    NEGATIVE: "likeness falls {over}{who}",
    NEGLIGIBLE: "likeness is steady {over}{who}",
    UNCLEAR: "it is unclear whether likeness changes {over}{who}",
}
_REST = {
    "beta1": {NEGATIVE: "they are less so", NEGLIGIBLE: "they are no more so"},
    "beta3": {NEGATIVE: "it falls", NEGLIGIBLE: "it is steady"},
}
_DOUBT = ", though not every control agrees"


def answer(
    estimates: pd.DataFrame, opening: str, against: str, within: bool, doubted: Collection[str] = ()
) -> list[str]:
    """`opening` says what was measured, and in whom. A control disagrees on the `doubted` terms."""
    over = "as conversations go on" if within else "over turns, among conversations still going"
    said = {
        "beta1": _by_side(estimates, "beta1", _ALIKE, other=AGAINST[against][0]),
        "uptake": _follows(estimates),
        "beta3": _by_side(estimates, "beta3", _GROWS, over=over),
    }
    doubted = {term.removeprefix("net_") for term in doubted}
    found = [text + _DOUBT * (term in doubted) for term, text in said.items() if text]
    openings = [f"{opening}, ", "at that level, ", ""]
    return [capital(f"{start}{text}.") for start, text in zip(openings, found, strict=False)]


def _by_side(estimates: pd.DataFrame, term: str, says: dict[str, str], **words: str) -> str:
    rows = estimates[estimates["term"] == term]
    sides = {v: [*map(side, rows["direction"][rows["verdict"] == v])] for v in says}
    if not (found := [(verdict, who) for verdict, who in sides.items() if who]):
        return ""
    verdict, who = found[0]
    whose, only = listed([f"{each}'s" for each in who]), f" for {listed(who)}"
    if len(found) == 1 and len(who) > 1:
        whose, only = "both sides'" if len(who) == 2 else "every role's", ""
        if verdict == UNCLEAR:
            whose = "either side's" if len(who) == 2 else "any role's"
    if list(rows["direction"]) == ["all"]:
        whose, only = "people's", ""
    rest = [f"for {listed(w)} {_REST[term].get(v, 'that is unclear')}" for v, w in found[1:]]
    return "; ".join([says[verdict].format(whose=whose, who=only, **words), *rest])


def _follows(estimates: pd.DataFrame) -> str:
    if "uptake" not in set(estimates["term"]):
        return "these data cannot say who follows whom"
    shown = grades(estimates)
    short = "; ".join(map(continued, who_follows(estimates)[0].removesuffix(".").split(". ")))
    tracking = [f"{side(d)}'s" for d in shown.index[shown["tracks"]]]
    if shown["follows"].any() or short.startswith("both") or (short and not tracking):
        return short
    rest = short or "these data cannot say who leads"
    if not tracking:
        return f"replies are not shown to track the last turn, and {rest}"
    whose = "people's" if list(shown.index) == ["all"] else listed(tracking)
    whose = "every role's" if len(tracking) == len(shown) > 2 else whose
    return f"{whose} replies track the partner's last turn, but {rest}"
