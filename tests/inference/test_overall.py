"""The overall test, against SciPy's Tukey test, and the pairs that it protects."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate
from accom_bayes.inference.overall import OverallTest
from accom_bayes.inference.regression import Regression


def overall(values, shared=False, **fields):
    """From (group, person) values."""
    people = np.arange(values.shape[1])
    rows = (
        pd.DataFrame({"y": own, "cluster": people + (0 if shared else n * len(people))})
        for n, own in enumerate(values)
    )
    means = [Regression("mean", "y").draws(each, Bootstrap(1)) for each in rows]
    differences = [Estimate(b - a, BOOTSTRAP, **fields) for a, b in combinations(means, 2)]
    return OverallTest.of(differences, len(values))


def with_means(*means, people=100, seed=0):
    """Each mean has a standard error of 0.1."""
    noise = stats.zscore(np.random.default_rng(seed).normal(size=(len(means), people)), 1, ddof=1)
    return np.array(means)[:, None] + noise


@pytest.mark.parametrize("means", [(0, 0.25), (0, 0.1, 0.3), (0, 0.4, 0.1, 0.2, 0.2)])
def test_independent_groups_have_tukeys_p(means):
    values = with_means(*means)
    assert overall(values).p == pytest.approx(stats.tukey_hsd(*values).pvalue.min(), abs=0.02)


def test_people_in_every_group_are_compared_with_themselves():
    values = with_means(0, 0.2, 0.5) + np.random.default_rng(1).normal(0, 5, 100)
    assert overall(values, shared=True).differs and not overall(values).differs


def test_a_pair_is_clear_only_if_the_overall_test_is_and_then_has_no_penalty():
    def verdicts(*means):
        return [each.verdict for each in overall(with_means(*means)).contrasts]

    assert verdicts(0, 0.31) == ["positive"]
    assert verdicts(0, 0.31, 0.15) == ["unclear"] * 3
    assert verdicts(0, 0.31, 1) == ["positive"] * 3
    assert verdicts(0, 0.31, 1, 2)[0] == "unclear"  # three of four could still be equal


def test_differences_that_are_negligible_or_a_placebos_are_none():
    values = with_means(0, 0.6)
    assert overall(values).differs
    assert not overall(values, negligible=2).differs and not overall(values, placebo=0.5).differs
