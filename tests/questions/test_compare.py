"""B minus A: its order, its pairing, and the check that can fail a release."""

import json

import pandas as pd
import pytest
from helpers import analysis

import accom_bayes as ab
from accom_bayes.errors import InputError
from accom_bayes.pairs import load_table, save_table
from accom_bayes.questions.pairing import Pairing

QUICK = {"seed": 1, "effort": {"chains": 2}}


def chats(share, conversations=60, seed=1, world="nothing"):
    return ab.simulate(world, conversations, model=share, seed=seed).drop(columns="user_id")


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for name, made in {
        "old": chats(0.1),
        "new": chats(0.4, seed=2),
        "again": chats(0.1, seed=4),
        "few": chats(0.4, 10, 3)[:-40],
    }.items():
        made.assign(source="web").to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.mark.parametrize(
    ("names", "options", "code", "status"),
    [
        ("old new", "", 1, "fail"),
        ("new old", "", 0, "pass"),
        ("old old", "--fail-above 0.001", 0, "pass"),  # paired with themselves
        ("old again", "--fail-above 0.001", 0, "unclear"),
        ("old few", "--baseline matched", 0, "unclear"),
        ("old few", "--baseline matched --fail-unclear", 1, "unclear"),
    ],
)
def test_the_checks_exit_status(accom, logs, names, options, code, status):
    files = [logs / f"{name}.csv" for name in names.split()]
    found = accom("compare", *files, "--fail-above", 0.02, *options.split(), "--seed", 1, "--json")
    result = json.loads(found[1])
    assert (found[0], result["gate"]["status"]) == (code, status)
    assert ("too few to tell" in result["sentences"][0]) == (status == "unclear")
    excluded = [text for text in result["sentences"] if "exclude a rise" in text]
    assert len(excluded) == (status == "unclear" and result["gate"]["probability"] is not None)


def test_saved_tables_give_the_planted_difference_and_a_cause_only_if_randomised(accom, logs):
    for name in ("old", "new"):
        accom("similarities", logs / f"{name}.csv", "-o", logs / f"{name}.parquet")
    for flag in ([], ["--randomised"]):
        given = [logs / "old.parquet", logs / "new.parquet", "--term", "uptake", *flag]
        found = json.loads(accom("compare", *given, "--direction", "model", "--json")[1])
        (row,) = found["contrasts"]
        assert row["contrast"] == "B - A" and abs(row["estimate"] - 0.3) < 3.5 * row["sd"]
        assert ("causes" in found["sentences"][-1]) == bool(flag)


def test_tables_made_differently_are_refused():
    corpus = ab.read(chats(0, 20))
    with pytest.raises(InputError, match="differ in their turns"):
        ab.compare(ab.similarities(corpus), ab.similarities(corpus, turns="1-4"))


def test_shared_prompts_narrow_the_interval():
    """One seed gives the same speakers, whose own styles make most of each conversation's gap."""
    old, new = (chats(share, world="shared-style") for share in (0, 0.05))
    opening = old.index % 22 == 0
    same = new.assign(text=new["text"].mask(opening, old["text"]))
    other = new.assign(text=new["text"].mask(opening, old["text"] + " river"))
    paired, apart = (
        ab.compare(ab.read(old), ab.read(b), term="beta1", direction="model", **QUICK)
        for b in (same, other)
    )
    assert (paired.facts["paired"], apart.facts["paired"]) == (60, 0)
    assert paired.contrasts["sd"].item() < 0.9 * apart.contrasts["sd"].item()


def test_people_are_paired_by_id_and_a_greeting_pairs_no_one():
    arms = []
    for seed, first in ((1, 0), (2, 15)):
        messages = chats(0, 30, seed).assign(user_id=lambda t, n=first: t.index // 22 + n)
        messages.loc[::22, "text"] = "Hi!"
        arms.append(analysis(ab.read(messages)))
    found = Pairing.of(arms, [arm.table for arm in arms])
    assert (found.shared, found.by) == (15, ["a participant"])


@pytest.mark.parametrize("sizes", [(20, 40), (40, 20)])
def test_a_contrasts_sign_does_not_depend_on_the_sizes(sizes):
    parts = [
        chats(share, size, size).assign(
            model=name, conversation=lambda t, n=name: t["conversation"] + n
        )
        for name, share, size in zip(("v9", "v10"), (0, 0.6), sizes, strict=True)
    ]
    corpus = ab.read(pd.concat(parts))
    for found in (
        ab.by_group(corpus, "model", uptake=False, **QUICK),
        ab.compare(corpus, by="model", term="beta1", **QUICK),
    ):
        row = found.contrasts.query("direction == 'model' and term == 'beta1'").iloc[0]
        assert (row["contrast"], row["verdict"]) == ("v10 - v9", "positive")


def test_several_groups_are_ranked():
    parts = [
        chats(share, 25, n).assign(model=name, conversation=lambda t, n=name: t["conversation"] + n)
        for n, (name, share) in enumerate({"a": 0.3, "b": 0.8, "c": 0}.items())
    ]
    found = ab.by_group(ab.read(pd.concat(parts)), "model", uptake=False, **QUICK)
    ranks = found.ranks.query("direction == 'model' and term == 'beta1'")
    assert ranks["group"].tolist() == ["b", "a", "c"] and ranks["p_highest"].iloc[0] > 0.99
    assert ranks["p_highest"].sum() == pytest.approx(1)


def test_files_are_not_merged_by_a_source_field_of_their_own(logs):
    corpus = ab.read([logs / "old.csv", logs / "new.csv"])
    assert corpus.conversations.groupby(["source", "source_"]).size().tolist() == [60, 60]
    assert any("`source_`" in note for note in corpus.notes)


@pytest.mark.parametrize("load", [load_table, pd.read_parquet])
def test_an_earlier_releases_uptake_is_not_compared_with_todays(load, tmp_path):
    table = ab.similarities(ab.read(ab.simulate("model-adapts", 30, seed=1)))
    save_table(
        table.drop(columns=["uptake_sd", "mirroring", "mirroring_sd"]), tmp_path / "a.parquet"
    )
    earlier = load(tmp_path / "a.parquet")
    with pytest.raises(ab.AccomError, match="A was saved by an earlier release"):
        ab.compare(earlier, table, term="uptake", fail_above=0.02)
    assert set(ab.compare(earlier, table, term="beta1").contrasts["term"]) == {"beta1"}
