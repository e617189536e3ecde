"""Whether a side adapts, by designs in which something that it hears varies by chance."""

from accom_bayes.questions.adaptation.question import adaptation, has_design

__all__ = ["adaptation", "has_design"]
