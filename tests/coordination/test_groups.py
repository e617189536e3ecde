"""Groups of speakers, which may change over time."""

import numpy as np
import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.coordination import simulate_forum
from accom_bayes.coordination.groups import groups_of_turns
from accom_bayes.coordination.people import People
from accom_bayes.errors import InputError

NAMES = ["Ada", "Ben", "Cal", "Dee", "Eve", "Fay", "Gus", "Hal"]


def groups(by):
    speakers = pd.DataFrame({"speaker": NAMES, "karma": [*range(7), None], "town": NAMES})
    spoken = NAMES + NAMES[:2] * 5
    messages = pd.DataFrame({"conversation": 1, "speaker": spoken, "text": "the word"})
    corpus = ab.read(messages, speakers=speakers, columns={"person": "speaker"})
    person = corpus.turns["person"].to_numpy()
    return groups_of_turns(corpus, People.of(corpus, person), person, by)


def test_a_number_is_split_at_the_median_of_people():
    labels, (note,) = groups("karma")
    assert labels[:8].tolist() == ["low karma"] * 4 + ["high karma"] * 3 + ["unknown"]
    assert "have no 'karma'" in note


@pytest.mark.parametrize(("by", "cause"), [("rank", "can be: karma, town"), ("town", "makes 8")])
def test_unusable_groups_are_refused(by, cause):
    with pytest.raises(InputError, match=cause):
        groups(by)


@pytest.mark.parametrize("column", ["rank", "role"])
def test_each_message_counts_for_the_status_at_the_time(column):
    """The same pairs talk again with their statuses reversed. Whoever is junior takes 30%."""
    words = ("you", "article")
    before = simulate_forum(1, member_accommodation=0.3, moderated=1, dyads=60, categories=words)
    after = simulate_forum(1, moderator_accommodation=0.3, moderated=1, dyads=60, categories=words)
    before[column] = np.where(before.pop("role") == "member", "junior", "senior")
    after[column] = np.where(after.pop("role") == "member", "senior", "junior")
    after = after.assign(id="x" + after["id"], reply_to="x" + after["reply_to"])
    forum = pd.concat([before, after.assign(conversation=-after["conversation"])])
    result = ab.coordination(ab.read(forum), by=column, categories="article", seed=1)
    slopes = result.adjusted.set_index("direction")
    for direction, planted in (("junior answering senior", 0.3), ("senior answering junior", 0)):
        assert abs(slopes["estimate"][direction] - planted) < 3 * slopes["sd"][direction] < 0.1
    found = {finding["kind"]: finding["direction"] for finding in result.findings}
    assert found["group_follows_more"] == "junior answering senior"
    assert any("more than one group" in note for note in result.notes)
    assert len(result.pairs) == result.facts["dyads"] == 60
    both_ways = result.pairs[["b_tracks_a", "a_tracks_b"]]
    assert both_ways.mean().tolist() == pytest.approx([0.15, 0.15], abs=0.05)
