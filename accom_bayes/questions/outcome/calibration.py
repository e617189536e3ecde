"""How an outcome goes with each conversation's true alignment, by regression calibration.

The outcome is regressed once on what was measured. Noise attenuates those slopes, as compared with
the effects of true alignment (Rosner, Willett and Spiegelman, 1989):

    slopes = (spread + noise)^-1 spread @ effects

That is solved for each joint draw of the slopes and the spread. Where a draw of the spread is near
0 the slopes say nothing of the effects, so each association has a standard normal prior.
"""

import numpy as np
import pandas as pd

from accom_bayes.errors import TooLittleData
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.linearised import linearised_draws
from accom_bayes.questions.outcome.alignment import Alignment, positive_definite
from accom_bayes.questions.outcome.slopes import Slopes, regress


def associations(
    alignment: Alignment,
    spread: np.ndarray,
    conversations: pd.DataFrame,
    controls: np.ndarray,
    ordered: bool,
    bootstrap: Bootstrap,
) -> tuple[np.ndarray, np.ndarray]:
    """Sds of the outcome for one sd of true alignment: (draw, side), and (draw,) for their mean.

    Parameters
    ----------
    spread : (draw, side, side) covariances of true alignment, under the same bootstrap.
    conversations : each one's `cluster` and `outcome`. Blank outcomes are passed over.
    controls : (conversation, control) values.
    ordered : whether the outcome is codes from 0, for a probit.
    """
    least = 1e-6 * alignment.unit_noise.diagonal().min()
    mean_spread = positive_definite(spread.mean(axis=0), least)
    spread = positive_definite(spread, least)
    rated = conversations["outcome"].notna().to_numpy()
    measured, noise = _equally_noisy(alignment, mean_spread, rated)
    slopes = regress(conversations["outcome"].to_numpy()[rated], measured, controls[rated], ordered)
    slope_draws = _slope_draws(slopes, conversations[rated], bootstrap)
    attenuation = np.linalg.solve(spread + noise, spread)  # (draw, slope, effect)
    rng = np.random.default_rng(bootstrap.seed)

    # The association of the sides' mean takes their effects to be equal.
    equal_effects = attenuation.sum(axis=2) / np.sqrt(spread.sum(axis=(1, 2)))[:, None]
    both = _posterior(equal_effects[..., None], slope_draws, slopes.covariance, rng)[:, 0]

    sd = np.sqrt(spread.diagonal(axis1=1, axis2=2))  # (draw, side)
    by_side = np.zeros(sd.shape)
    for side in range(sd.shape[1]):
        # A side that varies less than this one has no wider a prior for its effect. Otherwise one
        # that hardly varies could take the credit for this side's association.
        prior_sd = 1 / np.maximum(sd, sd[:, [side]])
        design = attenuation * prior_sd[:, None, :]
        by_side[:, side] = _posterior(design, slope_draws, slopes.covariance, rng)[:, side]
    return by_side, both


def _equally_noisy(
    alignment: Alignment, spread: np.ndarray, rated: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(rated conversation, side) values, rescaled to act as if all had one (side, side) noise.

    Short conversations are noisier. So with P = (spread + a conversation's noise)^-1, each is
    multiplied by mean(P)^-1 P. The results have the covariance mean(P)^-1, and what that exceeds
    the spread by is returned as their noise.
    """
    precision = np.linalg.inv(spread + alignment.expected_noise[rated])
    covariance = np.linalg.inv(precision.mean(axis=0))
    return (covariance @ precision @ alignment.measured[rated, :, None])[
        ..., 0
    ], covariance - spread


def _slope_draws(slopes: Slopes, conversations: pd.DataFrame, bootstrap: Bootstrap) -> np.ndarray:
    """(draw, side) values."""
    columns = []
    for estimate, influence in zip(slopes.estimate, slopes.influence.T, strict=True):
        if (draws := linearised_draws(estimate, influence, conversations, bootstrap)) is None:
            raise TooLittleData(
                f"Each side's outcome needs {MIN_CLUSTERS} conversations that share no person."
            )
        columns.append(draws)
    return np.column_stack(columns)


def _posterior(
    design: np.ndarray, slopes: np.ndarray, covariance: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(draw, k) values of a, where slopes = design @ a + error, and a is standard normal.

    With u from the prior, u + gain @ (slopes - design @ u) is from the posterior (Matheron's rule).
    `design` is (draw, side, k), `slopes` is (draw, side), and `covariance` is the error's.
    """
    prior = rng.normal(size=(len(design), design.shape[2], 1))
    surprise = slopes[..., None] - design @ prior
    return (prior + design.mT @ np.linalg.solve(design @ design.mT + covariance, surprise))[..., 0]
