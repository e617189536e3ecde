import numpy as np
import pytest

import accom_bayes as ab
from accom_bayes.pairs.gaps import gaps


@pytest.fixture(scope="module")
def uneven(simulated):
    """Only short pairs follow, and their gaps are the noisier."""
    table = simulated(3, conversations=60, sds=(0.02, 0.02, 0.005, 0.005))
    rng = np.random.default_rng(0)
    tokens = rng.choice([4, 8, 30, 50], table["pair"].max() + 1)[table["pair"]]
    short = tokens <= np.median(tokens)
    table["similarity"] += short * table["is_within"] * rng.normal(0.2, 0.3, len(table))
    return table.assign(focal_tokens=tokens, partner_tokens=100)


def distance_from_the_mean_gap(fit, table):
    beta1 = fit.summary().query("term == 'beta1'").set_index("direction")
    return abs(beta1["estimate"] - gaps(table).groupby("direction")["gap"].mean()) / beta1["sd"]


def test_beta1_stays_the_mean_gap_where_an_sd_by_length_alone_would_move_it(uneven):
    fit = ab.Model(uneven, "by_length").fit(seed=1)
    assert distance_from_the_mean_gap(fit, uneven).max() < 0.5
    assert fit.ppc(stat="sd long / sd short").passes
    assert fit.terms.caveats == []

    formulas = [ab.Model(uneven).spec.formula, "sigma ~ 0 + direction:pair_length"]
    weighted = ab.Model(uneven, formula=formulas).fit(seed=1)
    assert distance_from_the_mean_gap(weighted, uneven).min() > 2


def test_each_sd_is_held_up_to_chance(uneven):
    priors = ab.Model(uneven.assign(chance_variance=4.0), "by_length").spec.priors
    assert priors["sigma_direction:pair_length"]["mu"] == [round(np.log(2), 2)] * 4


def test_a_table_without_lengths_is_refused(table):
    with pytest.raises(ab.AccomError, match="needs the columns focal_tokens"):
        ab.Model(table, "by_length")
