"""Mirroring and its parts, against dense arithmetic and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import analysis
from scipy import sparse

import accom_bayes as ab
from accom_bayes.pairs.gaps import gaps
from accom_bayes.pairs.wide import centred_products


@pytest.mark.parametrize("seed", range(5))
def test_centred_products_are_those_of_the_centred_dense_matrices(seed):
    rng = np.random.default_rng(seed)
    rates = [sparse.random_array((40, 25), density=0.2, rng=rng, format="csr") for _ in range(3)]
    group = rng.integers(4, size=40) * 7
    frames = [pd.DataFrame(each.toarray()) for each in rates]
    dense = np.stack([each - each.groupby(group).transform("mean") for each in frames], axis=1)
    assert centred_products(rates, group) == pytest.approx(dense @ dense.mT)


def test_mirroring_of_one_category_is_the_slope_of_weighted_least_squares():
    chats = ab.simulate("model-adapts", 40, turns=6, seed=2)
    measured = analysis(ab.read(chats), lexicon={"article": ["the", "an"]}, mirroring=True)
    own, turns = measured.turns.own, measured.turns
    rows = pd.DataFrame({"rate": own.rates[:, 0], "words": own.tokens, "turn": turns.turn})
    so_far = rows.assign(count=rows["rate"] * rows["words"]).groupby(turns.voice).cumsum()
    rows["heard_words"] = so_far["words"].to_numpy()[turns.partner]
    rows["heard"] = (so_far["count"] / so_far["words"]).to_numpy()[turns.partner]
    scores = gaps(measured.table).query("direction == 'model'")
    rows = rows[turns.direction == "model"]
    assert len(rows) == len(scores)
    rows = rows.assign(a=np.log1p(rows["words"]), b=np.log1p(rows["heard_words"]))
    weights = np.prod([n / (n + 20) for n in (rows["words"], rows["heard_words"])], axis=0)
    fit = smf.wls("rate ~ heard + C(turn) + a + b + I(a**2) + I(b**2)", rows, weights=weights).fit()
    assert scores["mirroring"].mean() == pytest.approx(fit.params["heard"])


def test_uptake_is_the_planted_share_though_the_speakers_own_last_turn_tells_much():
    """Without its correction, uptake is over 0.24 here."""
    corpus = ab.read(ab.simulate("own-drift", 600, words=80, model=0.2, seed=3))
    rows = gaps(ab.similarities(corpus)).query("direction == 'model'")
    assert rows["uptake"].mean() == pytest.approx(0.2, abs=0.02)


def test_a_run_pasted_from_any_turn_of_the_partners_is_no_ones_own():
    pasted, own = "one two three four five six", "red green blue black white pink"
    said = [own, f"the {pasted}", "it is not", "so it is", f"{pasted} and {own}", "yes it is so"]
    chat = pd.DataFrame({"conversation": 1, "role": ["user", "assistant"] * 3, "text": said})
    other = pd.DataFrame({"conversation": 2, "role": ["user", "assistant"], "text": ["a", pasted]})
    turns = analysis(ab.read(pd.concat([chat, other]))).turns
    assert turns.own.tokens.tolist() == [6, 1, 3, 3, 7, 4, 1, 6]


def test_a_noisy_stratum_does_not_swamp_the_rest():
    table = ab.similarities(ab.read(ab.simulate("model-adapts", 100, seed=4)))
    noisy = table["cluster"] < 8
    noise = np.random.default_rng(1).normal(size=table["pair"].max() + 1)[table["pair"]]
    table["net_uptake"] += 200 * noise * noisy
    table["net_uptake_sd"] = table["net_uptake_sd"].mask(noisy, 200)
    found = ab.Model(table).fit().summary().set_index(["direction", "term"])
    clean = table[~noisy & (table["direction"] == "model")]["net_uptake"].mean()
    assert found.loc[("model", "net_uptake"), "estimate"] == pytest.approx(clean, abs=0.02)
    assert found.loc[("model", "net_uptake"), "verdict"] == "positive"
