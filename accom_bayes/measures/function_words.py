"""The cosine of two turns' counts of single function words.

The paper's `cosine` adds the same words up in ten categories first, and so cannot tell a reply that
repeats "would" from one that says "might". Single words carry more evidence, and more topic too.
"""

from dataclasses import replace

from accom_bayes.features.bags import Bag
from accom_bayes.measures import words

MEASURE = replace(
    words.MEASURE,
    name="function_words",
    label="Similarity in single function words",
    extractor=lambda plan: Bag(
        function_words=True, tokeniser=plan.tokeniser or "default", drop_copied=plan.drop_copied
    ),
    options=("drop_copied",),
)
