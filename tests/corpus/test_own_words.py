"""Quotations, reasoning, markup and escapes; and a reply's other draws, which are cleaned alike."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.corpus import limits
from accom_bayes.errors import InputError

CASES = Path(__file__).with_name("cases")
ASKED = "I think we should take the early train."
PEOPLE, WITH_AI = ("Ada", "Bo"), ("user", "assistant")


def replies(texts, sides, asked=ASKED):
    """What is left of each text as the reply to `asked`, and the counts."""
    rows = [
        (number, side, said)
        for number, text in enumerate(texts)
        for side, said in zip(sides * 2, (asked, text, f"So {number}.", "Yes."), strict=True)
    ]
    corpus = ab.read(pd.DataFrame(rows, columns=["conversation", "speaker", "text"]))
    return [" ".join(text.split()) for text in corpus.texts()[1::4]], corpus.left_out


def as_typed(texts):
    return [" ".join(text.split()) for text in texts]


@pytest.mark.parametrize("sides", [PEOPLE, WITH_AI])
def test_a_marked_quotation_is_not_the_repliers(sides):
    texts = [
        f"> {ASKED}\n\nNo, later.",
        f">{ASKED}\nNo, later.",
        f"&gt; {ASKED}\n\nNo, later.",
        f"&amp;gt; {ASKED}\n\nNo, later.",
        "No,\n> **we should** take\n> the early train\n\nlater.",
        "> I think ... the early tr...\nNo, later.",
        f"No, later.\n\nOn Mon, 5 Jan 2026, Ada <a@example.org> wrote:\n> {ASKED}",
        f"[quote]{ASKED}[/quote]No, later.",
        f'[QUOTE="Ada, post: 1"][quote=Cy]When?[/quote]{ASKED}[/QUOTE]\nNo, later.',
        f"<blockquote><p>{ASKED}</p></blockquote><p>No, later.</p>",
        'Replying to "I think we should t..."\n\nNo, later.',
        "Replying to @ada and @cy\nNo, later.",
    ]
    found, left_out = replies(texts, sides)
    assert found == ["No, later."] * len(texts)
    assert left_out["marked quotations"] == len(texts)


@pytest.mark.parametrize("sides", [PEOPLE, WITH_AI])
def test_what_only_looks_like_markup_stays(sides):
    texts = [
        f"Run this:\n```\n> {ASKED}\n&amp; <b>x</b> :no_entry:\n```",
        "Try\n>>> import this\n>>> take the early train",
        ">>> take the early train\nis the command",
        "> summary(fit)\n> x <- 3\nfails",
        ">15 cents, sorry\nmaybe more next time",
        ">_<\nthat hurt",
        ">I said it fast< and then slowly\nyes",
        "> go north",
        "5 > 3, and a -> b",
        "Replying to your question: no.",
        'Loved "Dune"',
        "Put [quote] before it.",
        "Write `&lt;` or `<br>`, and use the <br> tag.",
        "See example.org/?a=1&copy=2 on R&D; AT&T; split_comma_list",
        "At 10:30:45, a:b:c and std::vector::size",
        "Save this: <html><body><p>Hello</p></body></html>",
        "The <think> tag comes first.",
    ]
    found, left_out = replies(texts, sides)
    assert found == as_typed(texts) and not left_out


def test_a_block_quote_of_new_words_is_a_models_own_but_a_persons_quotation():
    text = "Here it is:\n\n> The early train\n> is off again"
    assert replies([text], WITH_AI)[0] == as_typed([text])
    assert replies([text], PEOPLE)[0] == ["Here it is:"]


def test_only_earlier_words_are_quoted_whatever_the_order_of_rows():
    poem = "Here:\n> Rails are long"
    texts = ["A poem?", poem, "> Rails are long\nWhy?", "They are."]
    rows = pd.DataFrame(
        {"conversation": 1, "role": WITH_AI * 2, "text": texts, "turn": [8, 9, 10, 11]}
    )
    for table in (rows, rows[::-1]):
        assert ab.read(table).texts().to_list() == ["A poem?", poem, "Why?", "They are."]


def test_a_message_that_only_quotes_or_reacts_is_blank():
    assert replies([f"> {ASKED}", f"Liked “{ASKED}”"], PEOPLE)[0] == ["", ""]


def test_quoted_parents_give_the_table_of_a_corpus_without_them(save):
    path = CASES / "logs/quoted_parent.jsonl"
    rows = list(map(json.loads, path.read_text().splitlines()))
    own = [row | {"body": row["body"].split("\n\n")[-1]} for row in rows]
    quoting, plain = ab.read(path), ab.read(save("own.jsonl", own))
    assert quoting.texts().equals(plain.texts()) and quoting.turns.equals(plain.turns)
    assert quoting.left_out["marked quotations"] == 120


def test_reasoning_in_any_wrapping():
    texts = [
        '<details type="reasoning" done="true">\n<summary>Hm</summary>\n> Hm.\n</details>\nNo.',
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>No."
        "<|return|>",
        "[THINK]Hm.[/THINK]No.",
        "<think>Hm.</think>\n<think>Well.</think>No.<|im_end|>",
        "No.\n<thinking>Was that right?</thinking>",
    ]
    found, left_out = replies(texts, WITH_AI)
    assert found == ["No."] * 5 and left_out["passages of a model's reasoning"] == 5


def test_escapes_and_tags():
    meant = {
        "I don&#39;t &amp; won&#x27;t&nbsp;go": "I don't & won't go",
        "I don&amp;#39;t": "I don't",
        "yes_comma_ if_comma_but": "yes, if,but",
        'It is <i>not</i> <a href="https://example.org/in">here</a>.<p>No': "It is not here. No",
        "one<br>two &lt;b&gt;": "one two <b>",
        "ok :no_entry::+1::skin-tone-2: <:my_cat:12>": "ok ⛔⬜ ⬜",
    }
    assert replies(meant, PEOPLE)[0] == list(meant.values())


def test_what_a_user_pastes_to_an_ai_stays():
    texts = ["Fix <div><b>this</b></div>", "pip says --no-binary :none:", "<think>a</think> why?"]
    assert replies(texts, WITH_AI[::-1])[0] == texts


DIRTY = f"<think>Hm.</think>> {ASKED}\n\nIt&#39;s <b>full</b> [laughs]\n> My own verse"
RESTYLED = [{"style": "loud", "prompt": "TAKE IT", "reply": "> take it\nNo."}]
MESSAGES = [
    {"role": "user", "content": ASKED, "unseen": None, "restyled": None},
    {"role": "assistant", "content": DIRTY, "unseen": [DIRTY, "Two"], "restyled": RESTYLED},
]


def containers(messages, save):
    """The same messages, in each container that can hold their draws."""
    rows = pd.DataFrame(messages).assign(conversation="a")
    nested = pd.DataFrame({"id": ["a"], "messages": [messages]})
    shared = [
        {"from": {"user": "human", "assistant": "gpt"}[each["role"]], "value": each["content"]}
        | {key: each[key] for key in ("unseen", "restyled")}
        for each in messages
    ]
    spelt = rows.assign(**{key: rows[key].map(json.dumps) for key in ("unseen", "restyled")})
    exchange = rows[1:].rename(columns={"content": "reply"}).assign(prompt=ASKED)
    yield from (rows, nested, exchange.drop(columns="role"))
    yield save("nested.jsonl", [{"messages": messages}])
    yield save("shared.json", [{"id": "a", "conversations": shared}])
    yield save("rows.jsonl", [each | {"conversation": "a"} for each in messages])
    yield save("json.csv", spelt.to_csv(index=False))
    yield save("python.csv", rows.to_csv(index=False))
    yield save("cell.csv", nested.to_csv(index=False))
    wild = nested.rename(columns={"id": "conversation_hash"})
    for name, table in (("rows", rows), ("nested", nested), ("wild", wild)):
        yield (path := save(f"{name}.parquet", table.to_parquet()))
        yield pd.read_parquet(path)


def test_other_draws_are_read_from_every_container_and_cleaned_as_the_reply(save):
    for source in containers(MESSAGES, save):
        corpus = ab.read(source)
        reply = corpus.texts()[1]
        assert reply.split() == ["It's", "full", ">", "My", "own", "verse"]
        assert corpus.draws.rows() == [
            (1, None, None, reply),
            (1, None, None, "Two"),
            (1, "loud", "TAKE IT", "No."),
        ]
        assert corpus.left_out["marked quotations"] == 1
        assert not {"unseen", "restyled"} & {*corpus.conversations, *corpus.covariates.values}


@pytest.mark.parametrize(
    "key, value", [("unseen", "one text"), ("unseen", [1]), ("restyled", RESTYLED[0])]
)
def test_draws_of_a_wrong_shape_are_refused(key, value, save):
    for source in containers([MESSAGES[0], MESSAGES[1] | {key: value}], save):
        with pytest.raises(InputError, match=f"`{key}` must be a list"):
            ab.read(source)


def test_missing_draws_are_none_and_long_ones_are_refused(save, monkeypatch):
    rows = pd.DataFrame(MESSAGES).assign(conversation=1, unseen=np.nan, restyled=[None, []])
    assert ab.read(rows).draws.is_empty()
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 200)
    with pytest.raises(InputError, match="another draw of this message is over the limit"):
        ab.read(rows.assign(unseen=[None, ["a" * 201]]))
