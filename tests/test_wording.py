"""The short answer says what the verdicts say, and digits follow the uncertainty."""

from itertools import product

import pandas as pd
import pytest

from accom_bayes.bayes.answer import answer
from accom_bayes.results import interval, readable
from accom_bayes.sentences import side

TERMS = ["beta1", "beta3", "uptake", "net_uptake"]


def said(user, model):
    rows = pd.DataFrame(product(["user", "model"], TERMS), columns=["direction", "term"])
    verdicts = [
        {"+": "positive", "-": "negative", "?": "unclear", "0": "negligible"}[v]
        for v in user + model
    ]
    rows = rows.assign(verdict=verdicts, estimate=0.1, lower=0.0, upper=0.2)
    return answer(rows, "in words", "strangers", True)


def test_no_verdict_is_overstated_in_any_combination():
    for alike, tracks, net in product("+-?0", "+?", "+-?"):
        first, second, third = said("????", f"{alike}?{tracks}{net}")
        assert first.startswith("In words, the model's replies are more like") == (alike == "+")
        assert ("the model follows" in second) == (tracks + net == "++")
        assert ("the model's replies track" in second) == (tracks == "+" != net)
        assert "the user follows" not in second and third.startswith("It is unclear")


def test_sides_that_differ_are_both_named():
    first, second, third = said("-++?", "+0+?")
    assert first.endswith("than like a stranger's; for the user they are less so.")
    assert second == "At that level, both sides track each other, and neither clearly leads."
    assert (
        third == "Likeness grows as conversations go on for the user; for the model it is steady."
    )


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((-0.0000067, -0.0013, 0.0014), "0.0000, 95% interval -0.0013 to +0.0014"),
        ((0.03061, 0.0256, 0.0357), "+0.031, 95% interval +0.026 to +0.036"),
        ((0.039, -0.0003, 0.0788), "+0.039, 95% interval -0.000 to +0.079"),
        ((1.23, 0.27, 28.4), "+1.2, 95% interval +0.3 to +28.4"),
        ((152.7, 31.2, 280.9), "+153, 95% interval +31 to +281"),
    ],
)
def test_digits_follow_the_interval(numbers, text):
    row = dict(zip(("estimate", "lower", "upper"), numbers, strict=True))
    assert interval(row) == text
    assert readable(pd.DataFrame([row]))["estimate"][0] == text.split(",")[0].lstrip("+")


def test_roles_are_named_as_people_would():
    names = ["giver", "target_child", "A", "0", "CHI", "speaker 2", "other"]
    expected = [
        "the giver",
        "the target child",
        "speaker A",
        "role 0",
        "CHI",
        "speaker 2",
        "anyone else",
    ]
    assert [*map(side, names)] == expected
