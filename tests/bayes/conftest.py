import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import accom_bayes as ab

GOLDEN = Path(__file__).parent / "golden"


def _long(pairs):
    """Two rows for each row of `pairs`, differing by its `gap`."""
    pairs = pairs.assign(pair=range(len(pairs)), measure="cosine", baseline="matched")
    strangers = pairs.get("strangers", 0.5)
    rows = [
        pairs.assign(is_within=1, similarity=strangers + pairs["gap"]),
        pairs.assign(is_within=0, similarity=strangers),
    ]
    table = pd.concat(rows).sort_values("pair", kind="stable", ignore_index=True)
    return table.drop(columns=["gap", "strangers"], errors="ignore")


def _simulated(seed, conversations=30, turns=6, keep=0.75, sds=(0.1, 0.1, 0.02, 0.02), r=0.5):
    """Gaps with beta1 of 0.03 and 0.08; the model's is 0.1 higher again on the topic `code`.

    `sds` are of the user's and the model's beta1, which correlate at `r`, and then their beta3.
    """
    rng = np.random.default_rng(seed)
    grid = np.indices((conversations, 2, turns)).reshape(3, -1)
    conversation, side, turn = grid[:, rng.random(grid.shape[1]) < keep]
    u = rng.normal(size=(conversations, 4))
    u[:, 1] = r * u[:, 0] + np.sqrt(1 - r**2) * u[:, 1]
    u *= sds
    code = conversation % 2 == 1
    gap = np.array([0.03, 0.08])[side] + 0.1 * side * code + u[conversation, side]
    gap += u[conversation, 2 + side] * (turn - (turns - 1) / 2)
    pairs = {
        "conversation": [f"chat {n}" for n in conversation],
        "direction": np.array(["user", "model"])[side],
        "turn": turn + 1,
        "topic": np.where(code, "code", "advice"),
        "length": rng.normal(size=len(turn)),
        "strangers": rng.normal(0.5, 0.1, len(turn)),
        "gap": gap + rng.normal(size=len(turn)) * np.array([0.1, 0.15])[side],
    }
    return _long(pd.DataFrame(pairs))


@pytest.fixture(scope="session")
def simulated():
    return _simulated


@pytest.fixture(scope="session")
def table():
    return _simulated(1)


@pytest.fixture(scope="session")
def fit(table):
    return ab.Model(table).fit(seed=1)


@pytest.fixture(scope="session")
def golden():
    """The table that golden/lme4.R simulated, and what lme4 made of it."""
    return _long(pd.read_csv(GOLDEN / "gaps.csv")), json.loads((GOLDEN / "lme4.json").read_text())


@pytest.fixture(scope="session")
def agrees_with_lme4():
    """REML gives modes, and errors that take the variances as known: hence the small margins."""

    def check(fit, lme4):
        draws = {d: fit.draws(d) for d in ("user", "model")}
        beta = np.array([draws[d][term] for term in ("beta1", "beta3") for d in draws])
        covariance = np.array(lme4["covariance"])
        errors = np.sqrt(np.diag(covariance))
        assert (abs(beta.mean(axis=1) - lme4["coefficients"]) < 0.15 * errors).all()
        np.testing.assert_allclose(beta.std(axis=1), errors, rtol=0.1)
        step = np.array([-1, 1, 0, 0])
        width = fit.contrast("model", "user").table["sd"][0]
        assert width == pytest.approx(np.sqrt(step @ covariance @ step), rel=0.1)

        names = ["direction|conversation_sigma", "direction:turn_c|conversation_sigma"]
        expected = [*lme4["group_sds"]]
        if (
            "sigma" in fit.idata["posterior"].dataset
        ):  # lme4 has one residual sd for both directions
            names.append("sigma")
            expected.append(lme4["sigma"])
        if lme4["correlations"]:  # lme4 lists them by column
            names.append("correlation")
            expected += [lme4["correlations"][i] for i in (0, 1, 3, 2, 4, 5)]
        spread = np.hstack(
            [fit.idata["posterior"].dataset[n].values.reshape(beta.shape[1], -1) for n in names]
        )
        assert (abs(spread.mean(axis=0) - expected) < 0.6 * spread.std(axis=0)).all()

        own = fit.conversations().effects.query("direction == 'user' and term == 'beta1'")
        own = own.set_index(own["conversation"].astype(int)).sort_index()
        assert np.corrcoef(own["estimate"], lme4["own_user_beta1"])[0, 1] > 0.98

    return check


@pytest.fixture(scope="session")
def same_fit():
    def check(loaded, fit):
        xr.testing.assert_equal(loaded.idata, fit.idata)
        assert repr(loaded) == repr(fit) and repr(loaded.model) == repr(fit.model)
        pd.testing.assert_frame_equal(loaded.ppc(5).by_turn, fit.ppc(5).by_turn)

    return check
