"""Whether the pair converges: a fit's own answer, without the sampler, and with who moves."""

from collections.abc import Sequence

from accom_bayes.analysis import Analysis
from accom_bayes.bayes.course import Course, course_estimates, curve_table
from accom_bayes.bayes.course_plot import NO_CURVE
from accom_bayes.bayes.sample import Sample
from accom_bayes.bayes.terms import negligible_sizes
from accom_bayes.errors import TooLittleData
from accom_bayes.inference.estimate import as_table
from accom_bayes.pairs.gaps import one_measure
from accom_bayes.pairs.growth import growth
from accom_bayes.results import Result
from accom_bayes.statement import Finding


def converging(analysis: Analysis, movers: Sequence[Finding] | None) -> Result:
    """`movers` are as in `Course.sentence`."""
    try:
        sample = Sample.of(one_measure(analysis.vary(uptake=False).table), "gap")
    except TooLittleData as reason:
        tables = {"gap_by_turn": curve_table([]), "growth": as_table([])}
        return Result("Convergence", tables, [Course(as_table([])).sentence(movers)], [str(reason)])
    data = sample.provenance
    fitted = growth(data.design.clustered(sample.pairs), analysis.bootstrap)
    estimates = as_table(course_estimates(fitted.terms, fitted.curve, negligible_sizes(data)))
    aside = data.pairs - sum(point.replies for point in fitted.curve)
    return Result(
        "Convergence",
        {"gap_by_turn": curve_table(fitted.curve), "growth": estimates},
        [Course(estimates, data.level, data.has_lengths).sentence(movers)],
        [] if fitted.curve else [NO_CURVE],
        {"replies from the gap by turn (openings, farewells, and turns that few reach)": aside},
    )
