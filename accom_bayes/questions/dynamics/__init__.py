"""How alignment unfolds: its decay, lasting shifts, drift, and the adoption of words."""

from accom_bayes.questions.dynamics.question import Dynamics, dynamics

__all__ = ["Dynamics", "dynamics"]
