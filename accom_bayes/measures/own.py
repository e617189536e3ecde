"""Measures of a user's own: a score for each turn, a function of two texts, or a table's values.

A score's similarity is 1 - (a - b)^2 / 2, where a and b are the two turns' z-scores within their
roles. Its mean over pairs is their correlation, so beta1 is the correlation with the partner's
turn less that with strangers', in whatever units the score was given.
"""

from dataclasses import replace
from functools import cache

from accom_bayes.errors import InputError
from accom_bayes.features.protocol import SCORED, TEXTS
from accom_bayes.features.text_pairs import TextPairs
from accom_bayes.measures.measure import Measure
from accom_bayes.plan import FUNCTION, SCORE, Plan

_NEGLIGIBLE_CORRELATION = 0.05  # half of what is conventionally called small

UNNAMED = Measure(
    "own_similarity",
    "Similarity",
    "given in a table",
    lambda features: features.values[:, 0],
    NotImplemented,  # a table's values are already made, and a function brings its own
    options=(),
    kinds=(),
    negligible=None,
    parts=None,
)


@cache
def score(name: str) -> Measure:
    """Named as in `score:pitch`. It has no lengths to match on, so `matched` is `turn`."""
    return replace(
        UNNAMED,
        name=name,
        label=f"Similarity in {name.removeprefix(SCORE)}",
        description="one minus half the squared difference of their z-scores, taken within roles",
        compare=lambda a, b: 1 - (a - b) ** 2 / 2,
        extractor=lambda plan: None,
        kinds=(SCORED,),
        baselines=("turn", "matched", "paper", "drawn", "local"),
        negligible=_NEGLIGIBLE_CORRELATION,
        rare=True,  # as a flag or a rating at its ceiling may be
    )


@cache
def function(name: str) -> Measure:
    """Named as in `function:overlap`. The plan holds the function itself."""

    def extractor(plan: Plan) -> TextPairs:
        if name not in plan.functions:
            raise InputError(f"Only the name of `{name}` is known: give the function as `measure`.")
        return TextPairs(plan.functions[name], name.removeprefix(FUNCTION))

    return replace(
        UNNAMED,
        name=name,
        description=f"given by the function “{name.removeprefix(FUNCTION)}” of their texts",
        extractor=extractor,
        kinds=(TEXTS,),
        uptake=False,
    )
