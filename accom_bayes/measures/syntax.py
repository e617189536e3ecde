from dataclasses import replace

from accom_bayes.features import Syntax
from accom_bayes.measures import jaccard

MEASURE = replace(
    jaccard.MEASURE,
    name="syntax",
    label="Syntactic similarity",
    extractor=lambda plan: Syntax(plan.pipeline or "en_core_web_sm", plan.tokeniser or "default"),
    options=("pipeline",),
)
