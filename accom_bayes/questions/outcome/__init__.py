"""Whether conversations with more alignment end better."""

from accom_bayes.questions.outcome.question import Association, outcome

__all__ = ["Association", "outcome"]
