"""The cosine of two turns' sentence embeddings."""

from dataclasses import replace

from accom_bayes.features.embedding_model import MODEL
from accom_bayes.features.meaning import Meaning
from accom_bayes.measures import cosine

MEASURE = replace(
    cosine.MEASURE,
    name="meaning",
    label="Similarity in meaning",
    extractor=lambda plan: Meaning(plan.embedding or MODEL),
    options=("embedding", "cache_vectors"),
    parts=None,
    bounds=(-1, 1),
    additive=False,
)
