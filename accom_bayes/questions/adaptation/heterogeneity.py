"""How much people differ in their shares, as speakers and as partners: moment estimates of sds.

Let z be a row's instrument, and v its residual from the common share, both vectors of features. A
person whose own share differs by d has sum(z . v) = d * sum(z . heard) + noise. So with

    Q(v) = sum(z . v)^2, less what noise alone would give it,

the variance of d is the sum over people of Q(residual), over that of Q(heard).
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import PEOPLE
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate
from accom_bayes.inference.instrumental import instrumental_draws
from accom_bayes.questions.adaptation.shares import Residuals

_SPEAKER, _PARTNER = PEOPLE


def _noise_of_speaker(instrument: np.ndarray, values: np.ndarray) -> float:
    """The mean over all ways to deal the speaker's partners to their conversations.

    The speaker's fixed effect ties the rows together, and this allows for it.
    """
    return ((instrument.T @ instrument) * (values.T @ values)).sum() / (len(values) - 1)


def _noise_of_partner(instrument: np.ndarray, values: np.ndarray) -> float:
    """Different speakers' errors are independent, so only each one's own square is noise."""
    return (np.einsum("rk,rk->r", instrument, values) ** 2).sum()


def heterogeneity(residuals: Residuals, bootstrap: Bootstrap) -> list[Estimate]:
    """`sd_adapting` and `sd_adapted_to`, where enough people have several partners."""
    said, heard, _ = residuals.products().sum(axis=0)
    rows, root = residuals.rows, np.sqrt(residuals.importance)
    unexplained = residuals.said - said / heard * residuals.heard
    # A pair's conversations are one row, so that what is particular to a pair counts as noise.
    pairs = rows.groupby(PEOPLE)
    weight = 1 / np.sqrt(pairs.size().to_numpy())[:, None]
    arrays = [
        pd.DataFrame(each * root).groupby(pairs.ngroup().to_numpy()).sum().to_numpy() * weight
        for each in (residuals.instrument, unexplained, residuals.heard)
    ]
    people = pairs.size().index.to_frame(index=False)
    estimates = []
    for term, role, noise in (
        ("sd_adapting", _SPEAKER, _noise_of_speaker),
        ("sd_adapted_to", _PARTNER, _noise_of_partner),
    ):
        moments = [
            _moments([each[at] for each in arrays], noise)
            for at in people.groupby(role).indices.values()
            if len(at) > 1
        ]
        persons = pd.DataFrame({"cluster": np.arange(len(moments))})
        variance = instrumental_draws(persons, np.reshape(moments, (-1, 3)), bootstrap)
        if variance is not None:
            labels = {"measure": residuals.usage.measure, "term": term}
            estimates.append(Estimate(np.sqrt(variance.clip(0)), BOOTSTRAP, labels, skewed=True))
    return estimates


def _moments(
    arrays: list[np.ndarray], noise: Callable[[np.ndarray, np.ndarray], float]
) -> np.ndarray:
    """One person's Q of the residual, of what was heard, and of the instrument itself."""
    instrument, unexplained, heard = arrays
    each = (unexplained, heard, instrument)
    moments = np.array([(instrument * v).sum() ** 2 - noise(instrument, v) for v in each])
    return moments * (moments[2] > 1e-9 * (instrument**2).sum() ** 2)
