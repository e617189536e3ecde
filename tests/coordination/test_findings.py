"""What is asserted in forums whose truth is known, on simulated text and with the real sampler."""

import numpy as np
import pytest

import accom_bayes as ab
from accom_bayes.coordination import simulate_forum
from accom_bayes.coordination.tables import ALL_CATEGORIES
from accom_bayes.findings import KINDS
from benchmarks.audit import forums

MEMBERS, MODERATORS = "member answering moderator", "moderator answering member"
CATEGORIES = ("article", "indefinite", "preposition")


def analysed(**settings):
    forum = simulate_forum(moderated=1, categories=CATEGORIES, **settings)
    return ab.coordination(ab.read(forum), categories=CATEGORIES)


def asserted(result):
    return {(finding["kind"], finding["direction"]) for finding in result.findings}


@pytest.mark.parametrize(
    "world", [{"member_accommodation": 0.1, "moderator_accommodation": 0.1}, {"topic": 0.5}]
)
def test_verbosity_is_neither_influence_nor_status(world):
    result = analysed(words=20, moderator_words=100, **world)
    kinds = {kind for kind, _ in asserted(result)}
    assert "forum_tracks" in kinds
    assert not kinds & {"group_follows_more", "influence"}
    assert ("group_follows" in kinds) == ("topic" not in world)
    # One of the two differences, read alone, would have named a group.
    main = result.contrasts[result.contrasts["category"] == ALL_CATEGORIES]
    assert (main["verdict"] != "unclear").sum() == 1
    assert "do not show whether following is stronger" in " ".join(result.sentences)


@pytest.mark.parametrize(
    ("follower", "direction"), [("member", MEMBERS), ("moderator", MODERATORS)]
)
def test_the_group_that_alone_follows_is_named_whether_it_is_terse_or_wordy(follower, direction):
    result = analysed(words=20, moderator_words=100, **{f"{follower}_accommodation": 0.2})
    # Influence is as true, but a single person has too few replies to be sure of showing it.
    assert asserted(result) - {("influence", "all")} == {
        ("forum_tracks", "all"),
        ("group_follows", direction),
        ("group_follows_more", direction),
    }


def test_the_audits_forums_are_judged_by_their_own_truth():
    world = forums.ForumWorld(lengths="equal", staff=0.2, quoting=True)
    planted = forums.plant_forum(world, forums.Texts(), np.random.default_rng(0))
    candidates = forums.forum_candidates(planted.truth)
    assert {candidate["kind"] for candidate in candidates} == set(forums.FORUM_KINDS)
    true = [c for c in candidates if KINDS[c["kind"]].is_true(planted.truth, c)]
    found = asserted(forums.run_forum(ab.read(planted.messages)))
    assert ("group_follows_more", "staff answering member") in found
    assert found <= {(c["kind"], c["direction"]) for c in true}


def test_one_dyad_gets_one_answer_on_who_follows_more():
    chat = ab.simulate("nothing", 1, turns=400, model=0.3, seed=1).drop(columns="user_id")
    names = chat["role"].map({"user": "Ann", "assistant": "Mia"})
    found = ab.coordination(
        ab.read(chat.assign(role=names, person=names)), categories=["article", "preposition", "i"]
    )
    assert len(found.contrasts) and found.facts["dyads"] == 1
    assert not any("following is stronger" in said for said in found.sentences)
    assert sum("than they are followed" in said for said in found.sentences) == 1
