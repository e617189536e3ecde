"""Who follows whom, in worlds that are made to mislead."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import clustered, cut_monologues, long_table, measure_turns

import accom_bayes as ab
from accom_bayes.features import FunctionWords, extract
from accom_bayes.features.content import net_of_content
from accom_bayes.features.own_words import OwnWords, own_words
from accom_bayes.features.reader import Reader
from accom_bayes.pairs import Provenance
from accom_bayes.pairs.gaps import centre_turns, gaps
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.worlds import WORLDS

NOISE = 3.5


def z(table, column, term=None, pooled=False):
    found = clustered(centre_turns(gaps(table), pooled=pooled), column)
    found = found[found["term"] == (term or column)].set_index("direction")
    return found["estimate"] / found["sd"]


def world(name, conversations=1000):
    return simulate_turns(WORLDS[name], conversations, words=39, seed=11)


@pytest.mark.parametrize("name", ["topic", "quick-topic", "monologue"])
def test_a_topic_gives_uptake_on_both_sides_and_no_net_uptake(name):
    table = long_table(world(name))
    assert z(table, "uptake").min() > 5
    assert z(table, "net_uptake").abs().max() < NOISE


def test_a_follower_is_named_under_a_drifting_topic():
    net = z(long_table(world("topic-model-follows", 500)), "net_uptake")
    assert net["model"] > 10 and net["user"] < 0


def test_reversed_uptake_is_the_uptake_of_the_text_read_backwards():
    messages = ab.simulate("topic-model-follows", 60, turns=6, seed=1)
    backwards = messages[::-1].sort_values("conversation", kind="stable")
    means = [
        gaps(ab.similarities(ab.read(m), turns="0-5")).groupby("direction").mean(numeric_only=True)
        for m in (messages, backwards)
    ]
    np.testing.assert_allclose(means[0]["reversed_uptake"], means[1]["uptake"], atol=1e-9)
    np.testing.assert_allclose(means[0]["net_uptake"], -means[1]["net_uptake"], atol=1e-9)


def test_quoting_is_not_uptake():
    turns = measure_turns(ab.read(ab.simulate("quoting", 300, words=39, seed=11)))
    assert z(long_table(replace(turns, own_words=None)), "uptake")["model"] > 5
    assert z(long_table(turns), "uptake").abs().max() < NOISE


def test_a_shared_run_goes_from_both_turns_and_so_does_a_short_quotation():
    texts = ["fix the cat on the mat", "the cat on the mat is a pet", "not a dog", "no not a dog"]
    corpus = ab.read(pd.DataFrame({"conversation": 1, "speaker": [*"abab"], "text": texts}))
    counter = FunctionWords({"x": ["the", "a"]})
    own = own_words(Reader(corpus), counter, extract(corpus, counter))
    assert own.tokens.tolist() == [1, 3, 0, 1]
    assert own.rates[:, 0].tolist() == [0, 1 / 3, 0, 0]


def test_an_extractor_of_ones_own_leaves_out_turns_that_quote():
    def rates(texts):
        return [
            [t.split().count(w) / len(t.split()) for w in ("the", "and", "with")] for t in texts
        ]

    corpus = ab.read(ab.simulate("quoting", 300, words=39, seed=11))
    table = ab.similarities(corpus, extractor=rates)
    assert 0.3 < gaps(table)["uptake"].notna().mean() < 0.5
    assert z(table, "uptake").abs().max() < NOISE


def test_the_mirror_of_i_and_you_shows_in_the_categories_alone():
    table = long_table(world("mirror"), ["cosine", "i", "you"])
    found = {name: z(rows, "uptake")["model"] for name, rows in table.groupby("measure")}
    assert abs(found["cosine"]) < NOISE and max(found["i"], found["you"]) < -5


def test_the_mirror_is_known_by_its_words_whatever_the_categories_are_called():
    corpus = ab.read(ab.simulate("nothing", 3, turns=2))
    counter = FunctionWords(
        {"self": ["i"], "other": ["your"], "pronoun": ["i", "you"], "a": ["an"]}
    )
    assert own_words(Reader(corpus), counter, extract(corpus, counter)).pooled.tolist() == [
        0,
        0,
        1,
        1,
    ]


def test_a_script_is_not_credited_with_listening():
    """Each seed is another script. Without the fixed effects most of them seem to listen."""
    found = []
    for seed in range(6):
        turns = simulate_turns(WORLDS["script"], 300, words=39, seed=seed)
        blind = replace(turns, own_words=OwnWords.of(turns.features))
        found.append([z(long_table(t), "uptake")["user"] for t in (turns, blind)])
    ours, without = np.abs(found).T
    assert ours.max() < NOISE < np.median(without)


def test_a_script_is_recognised_in_text_and_with_a_word_added():
    messages = ab.simulate("script", 40, words=60, seed=1)
    asked = (messages["role"] == "user").to_numpy()
    greeted = messages["text"].where(
        ~asked, "Name" + messages["conversation"] + " " + messages["text"]
    )
    exact, loose = (
        pd.Series(measure_turns(ab.read(messages.assign(text=text))).own.signature[asked])
        for text in (messages["text"], greeted)
    )
    assert exact.nunique() == 12
    assert loose.duplicated(keep=False).mean() > 0.9


def test_a_script_in_a_fixed_order_gets_a_reason_and_no_uptake():
    messages = ab.simulate("nothing", 40, seed=1)
    asked = messages["role"] == "user"
    messages.loc[asked, "text"] = np.tile(messages.loc[asked, "text"][:11], 40)
    assert (
        gaps(table := ab.similarities(ab.read(messages)))
        .query("direction == 'user'")["uptake"]
        .isna()
        .all()
    )
    assert "script" in Provenance.of(table).why_no_score["uptake"]


def test_early_endings_do_not_make_the_gap_rise():
    table = long_table(world("early-endings", 3000))
    assert z(table, "gap", "beta3", pooled=True).min() > 5
    assert z(table, "gap", "beta3").abs().max() < NOISE


def test_beta3_is_the_fixed_effects_slope_without_each_last_pair():
    pairs = gaps(long_table(world("early-endings", 60)))
    rows = pairs[pairs["direction"] == "user"].astype({"conversation": str})
    kept = rows[rows["turn"] < rows.groupby("conversation")["turn"].transform("max")]
    theirs = smf.ols("gap ~ turn + C(conversation)", kept).fit().params["turn"]
    ours = clustered(centre_turns(pairs)).query("direction == 'user' and term == 'beta3'")
    assert ours["estimate"].item() == pytest.approx(theirs)


@pytest.mark.parametrize("column", ["task", "model", "source"])
def test_strangers_share_the_corpus_the_model_and_what_is_named(column):
    turns = world("two-tasks")
    turns = replace(turns, conversations=turns.conversations.rename(columns={"task": column}))
    table = long_table(turns, within="task" if column == "task" else None)
    assert z(table, "gap", "beta1").abs().max() < NOISE
    assert Provenance.of(table).within == [column]
    published = long_table(turns, baseline="paper")
    assert z(published, "gap", "beta1").min() > 5 and Provenance.of(published).within == []


def test_files_of_one_conversation_each_are_one_corpus():
    messages = ab.simulate("nothing", 12, turns=3, seed=1)
    table = ab.similarities(ab.read([rows for _, rows in messages.groupby("conversation")]))
    assert table["conversation"].nunique() == table["source"].nunique() == 12


def test_strata_too_small_for_a_regression_share_one():
    turns = world("model-adapts", 60)
    turns = replace(turns, conversations=turns.conversations.assign(model=np.arange(60) % 6))
    pairs = gaps(long_table(turns)).query("direction == 'model' and turn > 1")
    assert pairs["net_uptake"].notna().all()
    assert pairs["uptake"].mean() == pytest.approx(0.46, abs=0.1)


def test_speakers_without_roles_get_uptake_and_a_reason_for_no_net_uptake():
    messages = ab.simulate("nothing", 20, turns=9, seed=1)[["conversation", "text"]]
    table = ab.similarities(ab.read(messages.assign(speaker=np.tile([*"abc"], 120))))
    assert table["uptake"].notna().any() and table["net_uptake"].isna().all()
    assert "two different roles" in Provenance.of(table).why_no_score["net_uptake"]


def test_content_words_explain_following_in_topic_but_not_in_style():
    """Each exchange has a subject, which sets both turns' nouns and their rate of articles."""
    rng = np.random.default_rng(0)
    subject = np.repeat(rng.integers(8, size=100 * 8), 2)
    texts = [
        " ".join(
            rng.permutation(["the"] * s * 2 + [f"n{s}x{n}" for n in rng.integers(30, size=40)])
        )
        for s in subject
    ]
    topical = pd.DataFrame({"conversation": np.arange(1600) // 16, "text": texts})
    topical["role"] = np.tile(["user", "assistant"], 800)
    kept = []
    for messages in (topical, ab.simulate("model-adapts", 100, seed=1)):
        corpus, counter = ab.read(messages), FunctionWords({"article": ["the", "an"]})
        turns = measure_turns(corpus, extractor=counter, any_language=True)
        rows = np.arange(len(turns.turn))
        own = net_of_content(
            Reader(corpus), counter, turns.own, rows, turns.conversation, turns.direction.codes
        )
        tables = (long_table(t) for t in (replace(turns, own_words=own), turns))
        kept.append(np.divide(*(z(table, "uptake")["model"] for table in tables)))
    assert kept[0] < 0.5 and kept[1] > 0.8


def test_a_monologue_is_cut_whole_and_in_order():
    text = " ".join(map(str, range(5000)))
    pieces = cut_monologues([text], seed=1)
    assert " ".join(pieces["text"]) in text
    assert pieces["role"].tolist() == ["user", "model"] * 11


def test_a_turn_with_a_lone_code_fence_is_left_out_of_uptake_and_counted():
    messages = ab.simulate("nothing", 20, seed=1)
    whole = ab.similarities(ab.read(messages))
    messages.loc[10, "text"] += " ``` and so on"
    messages.loc[32, "text"] += " ```x = 1```"
    table = ab.similarities(ab.read(messages))
    assert gaps(whole)["uptake"].count() - gaps(table)["uptake"].count() == 5
    assert list(ab.Model(table, "uptake").rows.provenance.left_out.values()) == [3 * 20, 5]
