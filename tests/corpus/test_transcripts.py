import tarfile

import pandas as pd
import pytest

from accom_bayes.corpus import read
from accom_bayes.corpus.formats.transcripts.switchboard import spoken


def test_a_folder_with_one_transcript_a_file(save, said):
    save("talks/a.txt", "Ann: hello\nthere\nBo: hi\nNote: see below\nAnn: bye\nBo: bye now\n")
    save("talks/b.txt", 'participant\tcontent\nCy\t"so" it goes\nDi\tyes\n')
    corpus = read(save("talks/README.txt", "About: this study").parent)
    assert corpus.conversations["conversation"].tolist() == ["a", "b"]
    assert said(corpus) == [
        ("opener", "hello\nthere"),
        ("responder", "hi\nNote: see below"),
        ("opener", "bye"),
        ("responder", "bye now"),
        ("opener", '"so" it goes'),
        ("responder", "yes"),
    ]
    assert corpus.left_out == {"files that are not conversations": 1}


def test_headings_in_a_models_answers_are_not_speakers(save, said):
    answer = "Two ways.\nExample: one\nExample: two"
    corpus = read(save("a.txt", f"User: how?\nAssistant: {answer}\nUser: thanks\n"))
    assert said(corpus) == [("user", "how?"), ("model", answer), ("user", "thanks")]


def test_chat_keeps_the_words_and_the_roles(save):
    text = (
        "@UTF8\n@Begin\n@Participants:\tCHI Target_Child , MOT Sue Mother\n"
        "*CHI:\t&-um <I want> [/] (be)cause xxx ball@c . \x151_2\x15\n%mor:\tn|ball .\n"
        "*MOT:\tyou 0v &=laughs want\n\tthe ice+cream ?\n@End\n"
    )
    corpus = read(save("a.cha", text))
    assert corpus.turns["direction"].tolist() == ["target_child", "mother"]
    assert corpus.texts().to_list() == ["um I want because ball .", "you want the ice cream ?"]


def test_webvtt_from_zoom_and_from_teams(save):
    cues = ["Ann Lee: so: yes", "Ann\xa0Lee: and no", "<v Bo>fish &amp; chips</v>", "mumble"]
    blocks = [f"{n}\n00:00:0{n}.000 --> 00:00:0{n}.900\n{cue}" for n, cue in enumerate(cues)]
    corpus = read(save("m.vtt", "\n\n".join(["WEBVTT", "NOTE made up", *blocks])))
    assert corpus.texts().to_list() == ["so: yes\nand no", "fish & chips", "mumble"]
    assert corpus.turns["partner"].tolist() == [-1, 0, -1]
    assert corpus.left_out == {"replies by or to a placeholder speaker": 1}


@pytest.mark.parametrize(
    "token, word",
    {
        "[silence]": "",
        "<b_aside>": "",
        "[laughter-yeah]": "yeah",
        "th[e]-": "the",
        "-[o]kay": "okay",
        "i-": "i",
        "[wen/when]": "when",
        "{weatherwise}": "weatherwise",
        "them_1": "them",
        "becau[se_1]-": "because",
        "[laughter-[wen/when]]": "when",
        "[laughter-th[e]-]": "the",
        "uh-huh": "uh-huh",
    }.items(),
)
def test_switchboard_markup(token, word):
    assert spoken(token) == word


@pytest.mark.parametrize("kinds", [["trans"], ["word"], ["trans", "word"]])
def test_switchboard_sides_merge_by_time(kinds, tmp_path, save, said):
    sides = {
        "A": [(0, "hello th[e]- there"), (4, "[noise]"), (9, "right"), (10, "bye")],
        "B": [(0, "[silence]"), (1, "[laughter-hi] you"), (6, "well")],
    }
    for side, utterances in sides.items():
        for kind in kinds:
            lines = [
                f"sw2001{side}-ms98-a-{n:04} {start + at}.0 {start + at + 1}.0 {piece}\n"
                for n, (start, text) in enumerate(utterances)
                for at, piece in enumerate(text.split() if kind == "word" else [text])
            ]
            save(f"swb/20/2001/sw2001{side}-ms98-a-{kind}.text", "".join(lines))
    save("swb/20/2002/sw2002A-ms98-a-trans.text", "sw2002A-ms98-a-0001 0.0 1.0 alone\n")
    with tarfile.open(tmp_path / "swb.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "swb", "swb")
    for source in ("swb", "swb.tar.gz"):
        corpus = read(tmp_path / source)
        assert said(corpus) == [
            ("opener", "hello the there"),
            ("responder", "hi you\nwell"),
            ("opener", "right\nbye"),
        ]
        assert corpus.left_out == {"conversations with one speaker's file missing": 1}


def test_convokit_replies_follow_their_links(save):
    links = [
        ("ann", None),
        ("bo", "u0"),
        ("cy", "u0"),
        ("cy", "u2"),
        ("[deleted]", "u1"),
        ("ann", "gone"),
    ]
    utterances = [
        {"id": f"u{n}", "conversation_id": "u0", "speaker": who, "reply-to": to, "text": f"t{n}"}
        for n, (who, to) in enumerate(links)
    ]
    save("kit/speakers.json", {name: {"meta": {"admin": name == "ann"}} for name, _ in links})
    save("kit/conversations.json", {"u0": {"meta": {"board": "cats"}}})
    corpus = read(save("kit/utterances.jsonl", utterances).parent)
    assert corpus.turns["partner"].tolist() == [-1, 0, 0, -1, -1, -1]
    assert corpus.turns["person"].tolist() == [0, 1, 2, 2, -1, 0]
    assert corpus.left_out == {
        "replies to oneself": 1,
        "replies by or to a placeholder speaker": 1,
        "replies to a missing message": 1,
    }
    assert corpus.speakers.loc["ann", "admin"] and not corpus.speakers.loc["bo", "admin"]
    assert corpus.conversations["board"].tolist() == ["cats"]


def test_a_group_has_one_direction_unless_a_table_of_speakers_gives_roles():
    rows = pd.DataFrame({"conversation": 1, "speaker": ["ann", "bo", "cy"], "text": list("xyz")})
    people = pd.DataFrame({"speaker": ["ann", "bo", "cy"], "job": ["chair", "guest", "guest"]})
    assert read(rows).turns["direction"].tolist() == ["all"] * 3
    with_roles = read(rows, speakers=people, columns={"role": "job"})
    assert with_roles.turns["direction"].tolist() == ["chair", "guest", "guest"]


def test_labels_that_recur_in_every_conversation_are_not_people():
    def people(speakers):
        rows = {"conversation": [1, 1, 2, 2, 3, 3], "speaker": speakers, "text": list("uvwxyz")}
        return read(pd.DataFrame(rows)).turns["person"].tolist()

    assert people(list("ABABAB")) == [-1] * 6
    assert people(["ann", "bo", "cy", "di", "ann", "ed"]) == [0, 1, 2, 3, 0, 4]


def test_colour_codes_from_a_terminal_change_nothing(save):
    lines = ["Ana: we can go", "Bo: if you like", "Ana: I do", "Bo: then we go"]
    coloured = [f"\x1b[1;32m{line}\x1b[0m" for line in lines]
    assert read(save("chat.txt", "\n".join(coloured))).texts().to_list() == [
        line.partition(": ")[2] for line in lines
    ]
