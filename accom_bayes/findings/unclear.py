"""What is said of an unclear answer, once in a result. It gives figures, and is no finding."""

from collections.abc import Sequence
from math import ceil, floor, log10

from accom_bayes.inference.estimate import Estimate
from accom_bayes.inference.precision import precision

_OUT_OF_REACH = 1000  # times the data at hand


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
    most = _OUT_OF_REACH * conversations
    if min(to_show, to_settle) > most:
        return f"{excluded} Settling it would take over {_OUT_OF_REACH:,} times as many {unit}."
    shown, settled = (
        _rounded_up(min(max(n, conversations + 1), most)) for n in (to_show, to_settle)
    )
    chance = f"{unit} like these would have an 80% chance"
    if to_settle <= to_show:
        return f"{excluded} About {settled} {chance} to settle it, whatever its size."
    whatever = f", and {settled} to settle it whatever its size" if to_settle <= most else ""
    return f"{excluded} About {shown} {chance} to show an effect of the size estimated{whatever}."


def _rounded_up(value: float) -> str:
    """To two significant figures, so that no more is excluded than the data allow."""
    if value <= 0:
        return "0"
    place = floor(log10(value)) - 1
    return f"{ceil(value / 10**place) * 10**place:,.{max(-place, 0)}f}"
