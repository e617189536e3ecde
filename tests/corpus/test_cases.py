"""Files as common tools save them. Each directly in `cases` holds the six turns of `clean.csv`."""

import csv
import json
from pathlib import Path

import pytest

from accom_bayes.cli import main
from accom_bayes.corpus import read

CASES = Path(__file__).with_name("cases")
TURNS = [
    row["text"] for row in csv.DictReader((CASES / "clean.csv").read_text("utf-8").split("\n"))
]
NAMES = sorted(path.name for path in CASES.iterdir() if path.is_file() or path.name == "slack")
OTHER = {
    "think.jsonl": ["What is 2+2?", "Four."],
    "chatgpt_preamble.json": [
        *("Who?", "The author.", "More", "It was the author who wrote it.", "Write", "Dear Sir")
    ],
    "gemini.jsonl": ["Weather?", "It is sunny.", "Thanks", "Welcome."],
    "responses.jsonl": ["Weather?", "It is sunny."],
    "refusal.jsonl": [
        *("Do it.", "I'm sorry, but I can't help with that.", "Why?", "I can't."),
        *("ok", "Sure, I can.", "bye", "Bye."),
    ],
    "claude_voice.json": ["Hi", "Hello.", "I said this aloud", "ok"],
    "sharegpt_html.json": ["Show code", "See docs."],
    "split.parquet": ["one", "two", "three", "four"],
    "ca.cha": [
        *("you and the dog .", "no .", "", "", "and it .", "letter_a letter_b letter_i ."),
        *("you the .", "that one .", "Winnie the Pooh and jack in the box .", "you .", ""),
        "because no I want I um gonna",
    ],
    "zoom_colon.vtt": [
        *("Shall we start?", "Yes, I think so.", "So the thing is this: we have no time.", "I see.")
    ],
    "zoom_pronouns.vtt": ["Shall we start?", "Yes.", "No.", "Ok."],
    "spec.vtt": [
        *("right after header", "id starts with NOTE", "no blank line follows", "next cue"),
        *("line one\nline two after a space-only line", "a < b"),
    ],
    "teams_order.vtt": ["first part", "second", "third, after Guest"],
    "escapes.xlsx": ["I like it\nand so do you\nno", "=) I like it too", "ok", "fine"],
    "merged.xlsx": ["hello there", "first of mine\nsecond of mine", "I see"],
}


def check(corpus):
    assert corpus.texts().to_list() == TURNS
    assert corpus.turns["partner"].tolist() == [-1, 0, 1, 2, 3, 4]
    assert corpus.turns["speaker"].nunique() == 2


@pytest.mark.parametrize("name", NAMES)
def test_six_turns(name):
    check(read(CASES / name))


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"slack", "excel_unicode.txt"}))
def test_as_windows_saves_it(name, save):
    text = (CASES / name).read_text("utf-8").replace("\n", "\r\n")
    check(read(save(name, text.encode("utf-16" if len(name) % 2 else "utf-8-sig"))))


@pytest.mark.parametrize("name", OTHER)
def test_only_speech_counts(name):
    corpus = read(CASES / "other" / name)
    assert (len(corpus.conversations), corpus.texts().to_list()) == (1, OTHER[name])


def test_a_folder_of_several_messengers(save):
    day = "slack/general/2024-03-05.json"
    for name in (day, "messenger.json", "telegram.json", "whatsapp_ios.txt"):
        text = (CASES / name).read_text("utf-8").replace("beans", name[:3])
        path = save(name.replace("telegram", "result"), text)
    assert len(read(path.parent).conversations) == 4


def test_who_speaks_in_captions():
    def speakers(name):
        return read(CASES / "other" / name).turns["speaker"].tolist()

    assert speakers("zoom_colon.vtt") == ["Host", "Guest", "<UNKNOWN>", "Host"]
    assert speakers("zoom_pronouns.vtt")[:2] == ["Host (pronouns: she/her)", "Room 2: Guest"]


@pytest.mark.parametrize(
    "name, options",
    [
        ("messenger.json", {"columns": {"speaker": "sender_name", "messages": "messages"}}),
        ("telegram.json", {"format": "messages"}),
        ("parallel_lists.jsonl", {"columns": {"text": "messages", "speaker": "speakers"}}),
        ("json_in_cell.csv", {"columns": {"text": "chat_log"}}),
        ("transcript_in_cell.csv", {"format": "transcript"}),
        ("transcript_in_cell.csv", {"columns": {"speaker": "interview_id"}}),
        ("named.srt", {"format": "transcript"}),
    ],
)
def test_a_plausible_option_does_not_spoil_the_reading(name, options):
    check(read(CASES / name, **options))


def test_inspect_shows_the_first_turns_but_not_in_json(capsys):
    command = ["inspect", str(CASES / "whatsapp_ios.txt"), "--no-cache", "--silence", "2"]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert TURNS[0] in printed and "Encoding: UTF-8." in printed and "than 2 hours" in printed
    assert main([*command, "--json"]) == 0
    assert "beans" not in json.dumps(json.loads(capsys.readouterr().out))
