"""Claims that need two estimates to agree. That is an intersection-union test (Berger, 1982)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from accom_bayes.inference.estimate import Estimate, as_family


def less_clear(first: Estimate, second: Estimate, clarity: Callable[[dict], float]) -> Estimate:
    """The one whose summary has less `clarity`, confirmed by the other."""
    weaker, stronger = sorted([first, second], key=lambda each: clarity(each.summary))
    return replace(weaker, confirmed_by=(stronger,))


def as_confirmed_family(estimates: Iterable[Estimate], by: Sequence[str]) -> list[Estimate]:
    """`as_family`, where what confirms an estimate is held to the same level as it is."""
    return [
        replace(each, confirmed_by=tuple(replace(c, family=each.family) for c in each.confirmed_by))
        for each in as_family(estimates, by)
    ]
