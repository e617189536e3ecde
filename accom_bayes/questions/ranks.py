"""Groups in order of each term, with each one's probability of being the highest."""

import numpy as np
import pandas as pd

from accom_bayes.bayes import Fit
from accom_bayes.bayes.contrasts import CONTRASTED
from accom_bayes.questions.pooling import pool


def ranks(fits: dict[str, Fit]) -> pd.DataFrame:
    """Noise alone would favour small groups, so the estimates are first partially pooled."""
    found: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    for group, fit in fits.items():
        for direction in fit.directions:
            effects = fit.effects(group, {"direction": direction})
            for term in (term for term in CONTRASTED if term in effects.draws):
                draws = effects.draws[term] - effects.placebos.get(term, 0)
                found.setdefault((direction, term), {})[group] = draws
    tables = []
    rng = np.random.default_rng(next(iter(fits.values())).seed)
    for (direction, term), each in found.items():
        if len(each) < 2:
            continue
        estimate, sd = np.array([(draws.mean(), draws.std()) for draws in each.values()]).T
        scale = 2 * np.hypot(estimate, sd).max()
        draws = scale * pool(estimate / scale, sd / scale, rng)[0]
        chance = np.bincount(draws.argmax(axis=1), minlength=len(each)) / len(draws)
        table = pd.DataFrame({"direction": direction, "term": term, "group": list(each)})
        table = table.assign(estimate=estimate, pooled=draws.mean(axis=0), p_highest=chance)
        table = table.sort_values("pooled", ascending=False, kind="stable")
        tables.append(table.assign(rank=np.arange(1, len(each) + 1)))
    return pd.concat([pd.DataFrame(), *tables], ignore_index=True)
