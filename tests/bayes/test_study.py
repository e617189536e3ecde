"""An invented study, whose table of metadata is as researchers write them."""

import json
from pathlib import Path

import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.pairs.gaps import gaps
from accom_bayes.questions.outcome.columns import Outcome

CASES = Path(__file__).with_name("cases")
STUDY = (CASES / "study.csv", "--metadata", CASES / "study_meta.csv")


@pytest.fixture(scope="module")
def metadata():
    return pd.read_csv(CASES / "study_meta.csv")


def test_awkward_terms_are_fitted_from_the_command_line(accom):
    terms = "`Teaching (years)` + C(wave, Treatment('spring')) + T(arm, ref='sham')"
    code, printed, _ = accom(
        *("fit", *STUDY, "--json", "--formula", f"gap ~ {terms} + (1 | school/room)"),
        *("--prior", "T(arm, ref='sham')=Normal(mu=0.003, sigma=0.00001)"),
    )
    assert code == 0
    estimates = {row["term"]: row["estimate"] for row in json.loads(printed)["coefficients"]}
    assert {"Teaching (years)", "C(wave, Treatment('spring'))[autumn]"} < set(estimates)
    arms = [value for term, value in estimates.items() if term.startswith("T(arm")]
    assert arms and arms == pytest.approx([0.003] * len(arms), abs=1e-5)


def test_na_is_missing_and_counted(accom, metadata):
    code, printed, _ = accom("fit", *STUDY, "--by", "hand", "--json")
    result = json.loads(printed)
    assert code == 0 and {row["group"] for row in result["estimates"]} == {"left", "right"}
    assert any("hand" in reason for reason in result["left_out"])
    code, printed, _ = accom("outcome", *STUDY, "--outcome", "passed", "--json")
    assert code == 0 and any("passed" in reason for reason in json.loads(printed)["left_out"])

    regions = metadata.assign(region=["NA", "EU", "APAC"] * (len(metadata) // 3))
    corpus = ab.read(STUDY[0], metadata=regions)
    assert set(corpus.conversations["region"]) == {"NA", "EU", "APAC"}


def test_an_ordered_category_sets_the_reference_level_and_an_outcomes_scale(metadata):
    order = sorted(metadata["arm"].unique(), reverse=True)
    ordered = metadata.assign(arm=pd.Categorical(metadata["arm"], order, ordered=True))
    table = ab.similarities(ab.read(STUDY[0], metadata=ordered))
    assert ab.Model(table, formula="gap ~ arm").matrices.mean.common[1].labels == order[1:]
    outcome = Outcome.of(gaps(table), "arm", None)
    codes = ordered.set_index("conversation")["arm"].cat.codes
    assert outcome.values[""].to_dict() == codes.to_dict()


def test_drift_keeps_each_conversations_middle_turn():
    curve = ab.dynamics(ab.read(CASES / "drift_loses_middle_turn.csv.gz")).curve
    assert curve.query("time == 4")["turns"].tolist() == [30, 30]
