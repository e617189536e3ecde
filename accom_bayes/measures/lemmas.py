"""The cosine of two turns' counts of lemmas."""

from dataclasses import replace

from accom_bayes.features.parsing import PIPELINE, Parser
from accom_bayes.measures import words
from accom_bayes.plan import Plan


def parser(plan: Plan) -> Parser:
    return Parser(plan.pipeline or PIPELINE, plan.tokeniser or "default")


MEASURE = replace(
    words.MEASURE,
    name="lemmas",
    label="Similarity in lemmas",
    extractor=lambda plan: words.bag(plan, parser=parser(plan)),
    options=(*words.MEASURE.options, "pipeline", "cache_vectors"),
)
