"""Whether a side adapts, by designs in which something that it hears varies by chance."""

from accom_bayes.questions.adaptation.question import (
    Adaptation,
    adaptation,
    adaptation_within,
    has_design,
)

__all__ = ["Adaptation", "adaptation", "adaptation_within", "has_design"]
