import random
import zipfile
from datetime import datetime, timedelta

import pytest

from accom_bayes.corpus import read

NOTICES, MEDIA = "notices, calls and deleted messages", "photos, recordings and other attachments"
WORDS = [
    "we",
    "can't",
    "café",
    "好的",
    "😀",
    "at 10:30",
    "note:",
    "-",
    "[1]",
    "3/5/24",
    "<3",
    '"so"',
]
# How a line begins, and the words for before and after noon.
STAMPS = [
    ("{t.month}/{t.day}/{t:%y}, {h}:{t:%M}\u202f{half} - ", "AM", "PM"),
    ("{t:%d/%m/%Y, %H:%M} - ", "", ""),
    ("{t:%d.%m.%y}, {h}:{t:%M} {half} - ", "vorm.", "nachm."),
    ("{t:%d-%m-%Y %H:%M} - ", "", ""),
    ("{t.day}/{t.month}/{t:%y}, {h}:{t:%M}\xa0{half} - ", "a.\xa0m.", "p.\xa0m."),
    ("{t:%d/%m/%y}, {h}:{t:%M} {half} - ", "da manhã", "da tarde"),
    ("{t.year}/{t.month}/{t.day} {half}{h}:{t:%M} - ", "上午", "下午"),
    ("{t:%y/%m/%d %H.%M} - ", "", ""),
    ("\u200e[{t.month}/{t.day}/{t:%y}, {h}:{t:%M:%S}\u202f{half}] ", "AM", "PM"),
    ("[{t:%d.%m.%Y, %H:%M:%S}] ", "", ""),
    ("[{t:%Y/%m/%d} {half}{h}:{t:%M:%S}] ", "午前", "午後"),
    ("[{t:%Y-%m-%d}, {h}:{t:%M:%S} {half}] ", "a.m.", "p.m."),
    ("[{t:%H:%M, %d/%m/%Y}] ", "", ""),
]


@pytest.mark.parametrize("seed", range(len(STAMPS)))
def test_any_whatsapp_chat_comes_back_with_its_silences(seed, save):
    rng, (stamp, *halves) = random.Random(seed), STAMPS[seed]
    time, conversation, text, expected = datetime(2023, 12, 20, 9), 0, "", []
    for number in range(60):
        minutes = rng.choice([0, 1, 200, 360, 361, 4000]) if number else 0
        time, conversation = time + timedelta(minutes=minutes), conversation + (minutes > 360)
        speaker = ["Ann Lee", "+49 170 1234567"][number % 2]
        lines = [" ".join(rng.choices(WORDS, k=3)) for _ in range(rng.randint(1, 3))]
        said = rng.choice(["\n", "\n\n"]).join([f"m{number}", *lines])
        head = stamp.format(t=time, h=time.hour % 12 or 12, half=halves[time.hour >= 12])
        text += f"{head}\u202a{speaker}\u202c: {said}\n"
        expected.append((conversation, speaker, said))
    corpus = read(save("c.txt", text.replace("\n", rng.choice(["\n", "\r\n"]))))
    turns = corpus.turns
    assert (
        list(zip(turns["conversation"], turns["speaker"], corpus.texts(), strict=True)) == expected
    )
    assert str(corpus.conversations["date"][0]).startswith("2023-12-20") and not corpus.left_out


def android(*texts):
    return "".join(f"25/03/2024, 10:{n:02} - {text}\n" for n, text in enumerate(texts))


def test_androids_placeholders_in_each_language(save):
    media = [
        *("<Media omitted>", "<Medien ausgeschlossen>", "<Media weggelaten>", "<Médias omis>"),
        *("<Multimedia omitido>", "<Mídia oculta>", "<Media omessi>", "<Без медиафайлов>"),
        *("<省略影音内容>", "<メディアなし>", "\u200eIMG-20240305-WA0001.jpg (Datei angehängt)"),
        *("a.pdf (fichier joint)\na.pdf", "location: https://maps.google.com/?q=1,2"),
    ]
    notices = [
        *("This message was deleted", "Diese Nachricht wurde gelöscht.", "Gemiste spraakoproep"),
        *("Ce message a été supprimé", "Se eliminó este mensaje.", "Mensagem apagada", "null"),
        *("Hai eliminato questo messaggio", "Данное сообщение удалено", "此消息已删除"),
        *("このメッセージは削除されました", "POLL:\nLunch?\nOPTION: yes (1 vote)"),
    ]
    text = android(
        "Ann: the image omitted a lot <This message was edited>",
        'Ann changed the subject to "plans: May"',
        *(f"Bo: {each}" for each in media + notices),
        "Bo: IMG-1.jpg (file attached)\nlook at this",
    )
    corpus = read(save("c.txt", text))
    assert corpus.texts().to_list() == ["the image omitted a lot", "look at this"]
    assert corpus.left_out == {MEDIA: len(media) + 1, NOTICES: len(notices) + 1}


def test_ios_marks_its_own_words_in_any_language(save):
    said = [
        *("Group: \u200eAnn loi ryhmän", "Ann: hi", "Bo: \u200eBild weggelassen"),
        *("Bo: a.pdf • \u200e3 pages \u200edocument omitted", "Bo: see \u200eimage omitted"),
        *(
            "~\u202fCy: nice \u200e<pièce jointe : 01-PHOTO.jpg>",
            "Bo: \u200eVoice call, \u200e2 min",
        ),
    ]
    corpus = read(save("_chat.txt", "".join(f"[25.03.24, 10:00:00] {s}\n" for s in said)))
    assert corpus.texts().to_list() == ["hi", "see", "nice"]
    assert corpus.turns["speaker"].tolist() == ["Ann", "Bo", "Cy"]
    assert corpus.left_out == {MEDIA: 4, NOTICES: 2}


def test_a_folder_of_zips_gives_no_name_and_no_attachment(tmp_path):
    for name in ("Claude", "Zelda"):
        with zipfile.ZipFile(tmp_path / f"WhatsApp Chat - {name}.zip", "w") as archive:
            text = android(f"{name}: hi {name}", "Ann: <attached: list.csv>", "Ann: hello")
            archive.writestr("_chat.txt", text)
            archive.writestr("list.csv", "speaker,text\nA,a\nB,b\n")
    corpus = read(tmp_path)
    assert corpus.conversations["conversation"].tolist() == ["chat 1/1", "chat 2/1"]
    assert corpus.turns["person"].tolist() == [1, 0, 2, 0]
    assert "Zelda" not in corpus.conversations.to_csv() + str(corpus.notes)
    assert "chat 2 is" in " ".join(corpus.hints)


def test_each_of_a_pair_is_a_direction_under_a_neutral_label(save):
    later = android("Ann: c", "Claude: d").replace("25/", "26/")
    path = save("c.txt", android("Claude: a", "Ann: b") + later)
    corpus = read(path)
    assert corpus.turns["direction"].tolist() == ["Claude", "Ann", "Ann", "Claude"]
    assert corpus.private["direction"] == {"Ann": "speaker 1", "Claude": "speaker 2"}
    assert (len(corpus.conversations), corpus.silence) == (2, 6)
    assert len(read(path, silence=float("inf")).conversations) == 1


def test_dates_that_read_both_ways_are_pointed_out(save):
    corpus = read(save("c.txt", "3/5/24, 23:59 - Ann: a\n3/6/24, 00:01 - Bo: b\n"))
    assert len(corpus.conversations) == 1 and "date" not in corpus.conversations
    assert "day first or month first" in corpus.notes[0]


def test_metas_download_joins_a_chats_files(save):
    def piece(*items):
        messages = [{"sender_name": who, "timestamp_ms": at} | rest for who, at, rest in items]
        return {"participants": [], "messages": messages[::-1], "thread_path": "inbox/bo_1"}

    newer = piece(
        ("Bo Li", 3, {"content": "Bo sent an attachment.", "share": {}}),
        ("Bo Li", 4, {"content": "Reacted 😂 to your message ".encode().decode("latin-1")}),
        ("Bo Li", 5, {"content": "Ann called you.", "call_duration": 9}),
        ("Bo Li", 6, {"photos": []}),
        ("Bo Li", 7, {"content": "sent a photo."}),
    )
    save("fb/inbox/bo_1/message_1.json", newer)
    save(
        "fb/inbox/bo_1/message_2.json",
        piece(("Bo Li", 1, {"content": "a"}), ("Ann", 1, {"content": "b"})),
    )
    corpus = read(save("fb/autofill_information.json", {"name": "Ann"}).parent)
    assert corpus.texts().to_list() == ["a", "b", "sent a photo."]
    assert corpus.left_out == {NOTICES: 3, MEDIA: 1, "files that are not conversations": 1}


def test_messengers_encrypted_chats(save):
    items = [{"senderName": who, "text": "é", "timestamp": 1} for who in ("Ann", "Bo")]
    corpus = read(save("Bo_1.json", {"threadName": "Bo_1", "messages": items}))
    assert corpus.turns["speaker"].tolist() == ["Ann", "Bo"]


def test_a_whole_telegram_account(save):
    def chat(kind, *items):
        usual = {"type": "message", "date_unixtime": "1700000000", "from": "Ann"}
        return {"type": kind, "name": "Ann", "messages": [usual | item for item in items]}

    mine, code = {"from_id": "user1", "text": "a"}, ["see ", {"type": "pre", "text": "if x"}]
    chats = [
        chat("saved_messages", mine),
        chat("personal_chat", mine, {"from_id": "user2", "text": code}, mine | {"text": ""}),
        chat("private_group", {"from": None, "from_id": "user3", "text": "b"}, mine),
        chat("personal_chat", mine | {"forwarded_from": "News"}),
    ]
    save("tg/chats/chat_1/files/notes.txt", "A: a\nB: b\n")
    corpus = read(save("tg/result.json", {"about": "", "chats": {"list": chats}}).parent)
    assert corpus.texts().to_list() == ["a", "see ```\nif x\n```", "b", "a"]
    assert corpus.turns["person"].tolist() == [0, 1, 2, 0]
    assert corpus.left_out["forwarded messages"] == corpus.left_out[MEDIA] == 1


def test_slacks_threads_names_and_mentions(save):
    def message(user, ts, text, **rest):
        return {"type": "message", "user": user, "ts": str(ts), "text": text, **rest}

    first = [
        message("U1", 1, "<@U1> has joined the channel", subtype="channel_join"),
        message("U1", 2, "<@U2> see <https://example.org|the plan> &amp; <#C1|ideas> <!here>"),
        message("U2", 3, "a question", thread_ts="3"),
        message("B1", 4, "built", subtype="bot_message"),
        message("U2", 5, "will do"),
    ]
    save("s/general/2024-03-05.json", first)
    save("s/general/2024-03-07.json", [message("U1", 200_000, "an answer", thread_ts="3")])
    people = [{"id": "U1", "name": "ann"}, {"id": "U2", "profile": {"real_name": "Bo"}}]
    corpus = read(save("s/users.json", people).parent)
    texts = ["@Bo see the plan & #ideas @here", "will do", "a question", "an answer"]
    assert corpus.texts().to_list() == texts
    assert corpus.turns["speaker"].tolist() == ["ann", "Bo", "Bo", "ann"]
    assert corpus.turns["partner"].tolist() == [-1, 0, -1, 2]
    assert corpus.left_out == {NOTICES: 1, "messages from apps": 1}
