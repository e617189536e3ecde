"""The Jaccard index of two turns' dependency triples, net of repeated words."""

from dataclasses import replace

from accom_bayes.features import Syntax
from accom_bayes.features.bags import Structures
from accom_bayes.features.parsing import PIPELINE
from accom_bayes.features.protocol import WORDED
from accom_bayes.measures import jaccard
from accom_bayes.measures.lemmas import parser
from accom_bayes.measures.repeats import NOTE, StructureCounts
from accom_bayes.plan import Plan


def _extractor(plan: Plan) -> Syntax | Structures:
    """The first paper keeps repeated words in."""
    if plan.keep_repeats or plan.tokeniser == "paper":
        return Syntax(plan.pipeline or PIPELINE, plan.tokeniser or "default")
    return Structures(parser(plan))


MEASURE = replace(
    jaccard.MEASURE,
    name="syntax",
    label="Syntactic similarity",
    vectors=StructureCounts.of,
    compare=lambda a, b: jaccard.MEASURE.compare(*a.net_of_repeats(b)),
    extractor=_extractor,
    options=("pipeline", "keep_repeats", "cache_vectors"),
    kinds=(WORDED, "set"),
    uptake=True,
    additive=False,
    note=NOTE,
)
