"""Where a model's draws meet the bootstrap's. Both steps are linear maps of standardised draws."""

import numpy as np

from accom_bayes.inference.bootstrap import Statistic, crossed_covariances, jackknife
from accom_bayes.inference.clusters import Sums


def conditional(others: np.ndarray, resampled: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """Draws of other quantities given a model's terms, so that both can share an axis of draws.

        p(terms, others) = p(terms) p(others | terms)

    The model gives the first factor. The bootstrap gives the second, as the regression of the
    others on the same terms by least squares. With z for standardised draws and B that regression:

        others given terms = others + (z(sampled) - z(resampled)) @ B

    The others keep their means and their covariance.

    Parameters
    ----------
    others : (draw, other) values under the bootstrap.
    resampled : (draw, term) values of the model's terms, by least squares under the same weights.
    sampled : (draw, term) values of those terms from the model.
    """
    own, models = _whitened(resampled), _whitened(sampled)
    slopes = own.T @ (others - others.mean(axis=0)) / len(others)
    return others + (models - own) @ slopes


def widened(sampled: np.ndarray, statistic: Statistic, sums: Sums) -> np.ndarray:
    """A model's (draw, coefficient) values, widened for the crossed groups that it leaves out.

    `statistic` gives the same coefficients by least squares. Their covariance with the crossed
    groups, over that with clusters alone, is a matrix of design effects (Rao and Scott, 1981). The
    draws are stretched along each of its axes whose effect exceeds 1, as a survey's posterior is
    (Williams and Savitsky, 2021).
    """
    clustered = jackknife(statistic, sums.total, sums.by_cluster)
    whitening = _inverse_root(clustered)
    added = whitening.T @ sum(crossed_covariances(statistic, sums)) @ whitening
    effects, axes = np.linalg.eigh(added)
    stretch = axes * (np.sqrt(1 + effects.clip(0)) - 1) @ axes.T
    standard = _whitened(sampled)
    colouring = standard.T @ (sampled - sampled.mean(axis=0)) / len(sampled)
    return sampled + standard @ stretch @ colouring


def _whitened(draws: np.ndarray) -> np.ndarray:
    """(draw, quantity) values with means 0 and, as far as their rank allows, unit covariance."""
    centred = draws - draws.mean(axis=0)
    return centred @ _inverse_root(centred.T @ centred / len(draws))


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    """W with W' C W = I. It is the one that keeps each new axis closest to its own quantity."""
    sd = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
    kept = values > 1e-8
    return (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T / sd[:, None]
