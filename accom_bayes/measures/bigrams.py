"""The cosine of two turns' counts of pairs of adjacent words."""

from dataclasses import replace

from accom_bayes.measures import words

MEASURE = replace(
    words.MEASURE,
    name="bigrams",
    label="Similarity in word pairs",
    extractor=lambda plan: words.bag(plan, size=2),
    negligible=0.004,
    additive=False,
)
