"""Messengers, transcripts and tables that were once misread, their variants, and near misses."""

import json
from pathlib import Path

import pandas as pd
import pytest

from accom_bayes.corpus import limits, read
from accom_bayes.errors import InputError

CASES = Path(__file__).with_name("cases")
SIX = [
    "I think we should take the early train.",
    "But the early one is always so full.",
    "Then we could book our seats tonight.",
    "That is fine if you pay for them.",
    "I will, and you can bring the lunch.",
    "All right, it is a deal for me.",
]
HEADER = "conversation,speaker,text"


def texts(source, **options):
    return read(source, **options).texts().to_list()


def case(name):
    return (CASES / name).read_text("utf-8")


@pytest.mark.parametrize(
    "name, conversations, speakers",
    [
        ("messengers/discord.json", 3, 2),
        ("messengers/imessage.txt", 1, 2),
        ("messengers/line_chat.txt", 1, 2),
        ("messengers/whatsapp_fr_ca.txt", 1, 2),
        ("messengers/whatsapp_notices_de.txt", 1, 2),
        ("messengers/whatsapp_old_ios.txt", 1, 2),
        ("transcripts/elan_initials.eaf", 1, 3),
        ("transcripts/google_meet.txt", 1, 2),
        ("transcripts/speaker_tier.TextGrid", 1, 2),
        ("transcripts/word_transcribe.txt", 1, 2),
    ],
)
def test_six_turns(name, conversations, speakers):
    corpus = read(CASES / name)
    assert corpus.texts().to_list() == SIX and len(corpus.conversations) == conversations
    assert corpus.turns["speaker"].nunique() == speakers


@pytest.mark.parametrize(
    "name, conversations, turns, at, text",
    [
        ("messengers/slack_channel_alone", 1, 2, 0, f"{SIX[0]} ⛔ 🙂"),
        ("tables/escapes.csv", 1, 2, 0, "If not you, then me, or them, maybe"),
        ("tables/extra_cells.csv", 1, 3, 1, "Not any more."),
        ("tables/stray_quotes.tsv", 2, 8, 5, 'It is about 30"'),
        ("tables/turn_separator.csv", 2, 8, 1, "I added the two sides."),
        ("transcripts/chat_codes.cha", 1, 4, 0, "okay we take the train ."),
        ("transcripts/elan_many_files.txt", 2, 8, 1, f"{SIX[1]} Pair 1."),
        ("transcripts/whisperx_highlight.vtt", 1, 2, 1, SIX[1]),
        ("transcripts/zoom_cloud_chat.txt", 1, 6, 1, SIX[1]),
    ],
)
def test_cases(name, conversations, turns, at, text):
    corpus = read(CASES / name)
    assert (len(corpus.conversations), len(corpus.turns)) == (conversations, turns)
    assert corpus.texts()[at] == text


def test_deleted_accounts_that_cannot_be_told_apart_form_no_pair(save):
    names = ["Ada", "Bo", "Facebook user", "Facebook user"]
    said = [
        {"sender_name": name, "timestamp_ms": at, "content": SIX[at]}
        for at, name in enumerate(names)
    ]
    group = {"participants": [{"name": name} for name in names], "messages": said[::-1]}
    assert read(save("message_1.json", group)).turns["partner"].tolist() == [-1, 0, -1]


def test_replies_follow_their_links(save):
    path = CASES / "messengers/telegram_group_replies.json"
    assert read(path).turns["partner"].tolist() == [-1, 0, 0, 1]
    chat = json.loads(path.read_text())
    last = {key: value for key, value in chat["messages"][-1].items() if "reply" not in key}
    quoted = [{"type": "blockquote", "text": "blue scarf"}, "Or under it."]
    chat["messages"] += [last | {"id": 5, "text": quoted}, chat["messages"][0] | {"id": 6}]
    corpus = read(save("result.json", chat))
    assert corpus.turns["partner"].tolist() == [-1, 0, 0, 1, 3]
    assert corpus.texts()[3].split() == ["It", "is", "on", "the", "chair.", "Or", "under", "it."]


def test_discords_replies_and_bots(save):
    channel = json.loads(case("messengers/discord.json"))
    said = channel["messages"]
    said[1]["author"]["isBot"] = True
    said[-1] |= {"type": "Reply", "reference": {"messageId": "0"}}
    corpus = read(save("d.json", channel), silence=float("inf"))
    assert corpus.texts().to_list() == [f"{SIX[0]}\n{SIX[2]}", *SIX[3:]]
    assert corpus.turns["partner"].tolist() == [-1, 0, 1, 0]
    assert corpus.left_out["messages from apps"] == 1


@pytest.mark.parametrize(
    "content",
    [
        "[LINE] Boとのトーク履歴\n保存日時：2026/01/06 10:00\n\n"
        '2026/01/05(月)\n午後1:00\tAda\t"one\n""two"""\n'
        "午後1:01\tBo\t[スタンプ]\n午後1:02\tBoが参加しました。\n午後1:03\tBo\tthree\n\n"
        "2026/01/07(水)\n9:00\tAda\tfour\n9:01\tBo\tfive\n",
        '[LINE] Chat history in Trip\n\nMon, 01/19/2026\n8:45PM\tAda\t"one\n""two"""\n'
        "8:46PM\tBo\tthree\n"
        "8:47PM\tAda\t☎ Call time 0:15\n\nTue, 01/20/2026\n8:45PM\tAda\tfour\n8:46PM\tBo\tfive\n",
        'Jan 05, 2026  5:20:42 PM (Read by them after 2 minutes)\nMe\none\n"two"\nTapbacks:\n'
        "Loved by Bo\n    Jan 05, 2026  5:21:00 PM\n    Bo\n    three\n\n"
        "Jan 05, 2026  5:21:00 PM\nBo\nthree\nThis message responded to an earlier message.\n\n"
        "Jan 05, 2026  5:22:00 PM Bo renamed the conversation to Trip\n\n"
        "Feb 05, 2026  5:20:42 PM\nMe\n/Users/a/Library/Messages/Attachments/1/a b.jpeg\nfour\n\n"
        "Feb 05, 2026  5:21:42 PM\nBo\nfive\n",
    ],
)
def test_line_and_imessage_with_their_notices(content, save):
    corpus = read(save("chat.txt", content))
    assert corpus.texts().to_list() == ['one\n"two"', "three", "four", "five"]
    assert len(corpus.conversations) == 2


def test_limits_hold_for_messengers(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 30)
    for name in ("discord.json", "imessage.txt", "line_chat.txt"):
        with pytest.raises(InputError, match="a message is over the limit"):
            read(CASES / "messengers" / name)


@pytest.mark.parametrize("heading", ["2026-01-05", "Jan 05, 2026  5:20:42 PM", "00:00:01"])
def test_a_date_above_a_transcript_does_not_make_it_a_messengers(heading, save):
    said = "".join(f"{('Ada', 'Bo')[at % 2]}: {text}\n" for at, text in enumerate(SIX))
    assert texts(save("a.txt", f"{heading}\n{said}")) == SIX


def test_a_speaker_and_a_listener_are_no_fields(save):
    assert texts(save("a.txt", "Speaker: one\nListener: two\nSpeaker: three\n"))[2] == "three"


def test_a_sentence_said_twice_stays_twice(save):
    cues = [
        "A: <u>No</u> no.",
        "A: No no.",
        "A: No <u>no.</u>",
        "A: <u>No</u> no.",
        *["B: Yes."] * 2,
    ]
    body = "".join(f"00:0{at}.000 --> 00:0{at}.900\n{cue}\n\n" for at, cue in enumerate(cues))
    assert texts(save("a.vtt", f"WEBVTT\n\n{body}")) == ["No no.\nNo no.", "Yes.\nYes."]


def test_a_tier_called_speaker_may_be_speech(save):
    rows = [
        f"{('speaker', 'listener')[at % 2]}\t\t{at}.0\t{at}.5\t{t}\n" for at, t in enumerate(SIX)
    ]
    assert texts(save("a.txt", "".join(rows))) == SIX


@pytest.mark.parametrize(
    "name, content",
    [
        ("mail.mbox", case("messengers/mail.mbox")),
        ("mail.txt", case("messengers/mail.mbox").split("\n", 1)[1]),
        ("a.yaml", "ada: one\nbo: two\nada: three\nbo: four\n"),
        ("a.txt", "- speaker: Ada\n  text: one\n- speaker: Bo\n  text: two\n"),
        ("a.log", "INFO: started\nERROR: failed\nINFO: started\nERROR: failed\n"),
        ("b.log", "2026-01-05 10:00:00 - INFO: started\n2026-01-05 10:00:01 - ERROR: failed\n"),
        ("irc.txt", "10:00 <ada> one\nplan: go\n10:01 <bo> two\nps: no\n10:02 <ada> three\n"),
        ("a.md", "# Tool\n\nIt counts.\nUsage: run it\nand wait.\nLicense: MIT\n"),
        ("a.html", "<html>\nAda: one\nBo: two\n</html>"),
        ("a.xml", '<?xml version="1.0"?>\n<a/>'),
        ("wide.json", json.dumps({f"{'k' * 300}{at}": at for at in range(500)})),
        ("wide.csv", ",".join(f"{'k' * 300}{c}" for c in "abcdefghijklmnopqrstuvwxyz") + "\n1,2"),
    ],
    ids=lambda value: value[:9],
)
def test_an_unknown_file_is_refused_with_a_table_that_works(name, content, save):
    with pytest.raises(InputError) as refusal:
        read(save(name, content))
    assert len(str(refusal.value)) < 1000
    table = str(refusal.value).partition("a message a row:\n")[2].replace("    ", "")
    assert len(texts(save("simplest.csv", table))) == 2


def test_advice_leads_to_a_right_reading(save):
    with pytest.raises(InputError, match="Telegram's export as HTML.*choose JSON"):
        read(CASES / "messengers/telegram_html")
    with pytest.raises(InputError, match="--silence inf"):
        read(slow := CASES / "messengers/whatsapp_slow.txt")
    assert texts(slow, silence=float("inf")) == SIX
    with pytest.raises(InputError, match="--format transcript"):
        read(odd := save("a.talk", "Ada: one\nBo: two\n"))
    assert texts(odd, format="transcript") == ["one", "two"]


def test_a_cell_that_swallowed_rows_is_an_error(save):
    tabs = case("tables/stray_quotes.tsv")
    commas = tabs.replace(",", "").replace("\t", ",")
    last = 'text,speaker,conversation\n"Keep off,Ada,1\nWhy?,Bo,1\nIt is 30",Ada,1\nOh,Bo,1\n'
    frame = pd.read_csv(CASES / "tables/stray_quotes.tsv", sep="\t")
    for source in (save("a.csv", commas), save("b.csv", last), frame):
        with pytest.raises(InputError, match="one cell holds .* other rows"):
            read(source)


@pytest.mark.parametrize("mark", [",", "\t"])
def test_a_message_may_hold_a_table(mark, save):
    said = ["My data:\n1,3,4\n2,5,6", "Well, Ada, no.\nAda,Bo and Cy\n\tx\ty"]
    table = pd.DataFrame({"conversation": 1, "speaker": ["Ada", "Bo"], "text": said})
    assert texts(save("a.csv", table.to_csv(index=False, sep=mark))) == said


def test_surplus_cells_are_counted_unless_they_may_be_text(save):
    assert read(CASES / "tables/extra_cells.csv").left_out == {
        "cells beyond the last column of the header": 1
    }
    with pytest.raises(InputError, match="line 3: 5 cells"):
        read(save("a.csv", f"{HEADER},tags\n1,Ada,Is it?,ask\n1,Bo,Well, no,tell\n"))


def test_a_surveys_header_rows_are_no_conversations():
    path = CASES / "tables/qualtrics_exchange.csv"
    for source in (path, pd.read_csv(path)):
        corpus = read(source, columns={"conversation": "ResponseId"})
        assert corpus.conversations["conversation"].tolist() == ["R_0", "R_1", "R_2"]


@pytest.mark.parametrize("mark", ["|EOM|", " __eou__ ", " [SEP] ", " ||| ", "</s>", "|NEXT|"])
def test_a_separator_between_turns(mark, save):
    labelled = mark.join(f"{('Tutor', 'Student')[at % 2]}: {text}" for at, text in enumerate(SIX))
    assert texts(pd.DataFrame({"qid": [1], "conversation": [labelled]})) == SIX


def test_a_dialogue_a_line(save):
    lines = "".join(" __eou__ ".join(part) + " __eou__\n" for part in (SIX[:4], SIX[4:]))
    corpus = read(save("dialogues.txt", lines))
    assert corpus.texts().to_list() == SIX and len(corpus.conversations) == 2


def test_a_separator_in_one_message_of_a_table_parts_nothing(save):
    said = ["What does a [SEP] b mean?", "It parts two inputs.", "I see."]
    table = pd.DataFrame({"conversation": 1, "speaker": ["Ada", "Bo", "Ada"], "text": said})
    assert texts(table) == said


@pytest.mark.parametrize(
    "shape, columns",
    [
        (lambda said: said, None),
        (lambda said: "\n".join(f"{'AB'[at % 2]}: {t}" for at, t in enumerate(said)), None),
        (lambda said: {"topic": "trip", "utterances": said}, None),
        (
            lambda said: {
                "config": "A",
                "content": [{"message": t, "agent": f"a{at % 2}"} for at, t in enumerate(said)],
            },
            None,
        ),
        (lambda said: {"goal": {}, "log": [{"text": t} for t in said]}, {"speaker": None}),
    ],
)
def test_a_data_set_keyed_by_conversation(shape, columns, save):
    corpus = read(save("a.json", {"t_1": shape(SIX[:4]), "t_2": shape(SIX[4:])}), columns=columns)
    assert corpus.texts().to_list() == SIX
    assert corpus.conversations["conversation"].tolist() == ["t_1", "t_2"]
