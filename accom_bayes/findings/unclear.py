"""What is said of an unclear answer, once in a result. It gives figures, and is no finding."""

from collections.abc import Sequence
from math import ceil, floor, log10

from accom_bayes.inference.estimate import Estimate
from accom_bayes.inference.precision import precision

_OUT_OF_REACH = 1000  # times the data at hand
_TOO_MANY = f"Settling it would take over {_OUT_OF_REACH:,} times as many"


def what_is_excluded(
    what: str,
    estimates: Sequence[Estimate],
    conversations: int,
    sd: float | None = None,
    unit: str = "conversations",
) -> str:
    """The size that all these unclear estimates exclude, and how much data would settle them.

    `what` names them, as in "the user's uptake". `conversations` and `sd` are as for `precision`.
    Where something else is counted in place of conversations, `unit` names it.
    """
    each = [precision(estimate, conversations, sd) for estimate in estimates]
    size = _rounded_up(max(one.excludes for one in each))
    standardised = _rounded_up(max(one.standardised for one in each))
    beyond = " of what strangers alone give" if any(e.placebo for e in estimates) else ""
    excluded = (
        f"For {what}, the data exclude sizes beyond ±{size}{beyond} (standardised, "
        f"±{standardised})."
    )
    to_show, to_settle = min(one.to_show for one in each), max(one.to_settle for one in each)
    if _out_of_reach(min(to_show, to_settle), conversations):
        return f"{excluded} {_TOO_MANY} {unit}."
    if to_settle <= to_show:
        return f"{excluded} {_would(to_settle, conversations, unit)} settle it, whatever its size."
    shown = f"{_would(to_show, conversations, unit)} show an effect of the size estimated"
    if _out_of_reach(to_settle, conversations):
        return f"{excluded} {shown}."
    return f"{excluded} {shown}, and {_rounded_up(to_settle)} to settle it whatever its size."


def rise_excluded(
    what: str, rise: Estimate, limit: float, conversations: int, sd: float, unit: str
) -> str:
    """The same for a `rise` that may lie on either side of a check's `limit`."""
    null = rise.placebo or 0
    upper = max(rise.summary["upper"] - null, limit, 0)
    excluded = (
        f"In {what}, the data exclude a rise of more than {_rounded_up(upper)} (standardised, "
        f"{_rounded_up(upper / max(sd, 1e-300))})."
    )
    # To fail, a rise must allow for the other checks. To pass, it need not.
    family = rise.family if rise.mean - null > limit else 1
    excess = Estimate(rise.draws - null - limit, rise.method, family=family)
    needed = precision(excess, conversations).to_show
    if _out_of_reach(needed, conversations):
        return f"{excluded} {_TOO_MANY} {unit}."
    if needed <= conversations:  # it is whole and cut replies that disagree
        return excluded
    return f"{excluded} {_would(needed, conversations, unit)} settle it, if it is as estimated."


def _out_of_reach(needed: float, conversations: int) -> bool:
    return needed > _OUT_OF_REACH * conversations


def _would(needed: float, conversations: int, unit: str) -> str:
    more = _rounded_up(max(needed, conversations + 1))
    return f"About {more} {unit} like these would have an 80% chance to"


def _rounded_up(value: float) -> str:
    """To two significant figures, so that no more is excluded than the data allow."""
    if value <= 0:
        return "0"
    place = floor(log10(value)) - 1
    return f"{ceil(round(value / 10**place, 9)) * 10**place:,.{max(-place, 0)}f}"
