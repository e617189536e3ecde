"""The one rule that turns an interval into a verdict. Every sentence is made from verdicts."""

from statistics import NormalDist

POSITIVE, NEGATIVE, NEGLIGIBLE, UNCLEAR = "positive", "negative", "negligible", "unclear"
CLEAR = (POSITIVE, NEGATIVE)


def verdict(
    estimate: float,
    lower: float,
    upper: float,
    *,
    placebo: float = 0,
    negligible: float = 0,
    family: int = 1,
) -> str:
    """Judge an estimate by its 95% interval.

    It is negligible if the interval lies within `negligible` of the placebo. It is positive or
    negative if the interval is clear of both zero and the placebo. In a `family` of several
    comparisons, the interval is first widened as Bonferroni's correction widens a normal one.
    """
    wider = NormalDist().inv_cdf(0.025 / max(family, 1)) / NormalDist().inv_cdf(0.025)
    lower = estimate + wider * (lower - estimate)
    upper = estimate + wider * (upper - estimate)
    if placebo - negligible < lower <= upper < placebo + negligible:
        return NEGLIGIBLE
    if lower > max(placebo, 0):
        return POSITIVE
    return NEGATIVE if upper < min(placebo, 0) else UNCLEAR
