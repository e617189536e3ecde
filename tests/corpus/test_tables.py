import gzip
import random

import openpyxl
import pandas as pd
import pytest

from accom_bayes.corpus import read
from accom_bayes.errors import InputError

HEADER = ["conversation_id", "speaker", "timestamp", "text"]
ROWS = [
    ["007", "tutor", "2024-03-01 09:00:00", 'Well; say "hi",\nthen stop'],
    ["007", "student", "2024-03-01 09:01:00", "NA"],
    ["007", "tutor", "2024-03-01 09:02:00", "null"],
    ["7", "student", "2024-03-02 10:00:00", "42"],
    ["7", "tutor", "2024-03-02 10:05:00", "=1+1 is café"],
]
SAID = [(row[1], row[3]) for row in ROWS]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
CSV = FRAME.to_csv(index=False, lineterminator="\n")

AS_SAVED = {
    "plain": CSV,
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "byte-order mark": "\ufeff" + CSV,
    "CRLF": CSV.replace("\n", "\r\n"),
    "header case and spaces": CSV.replace(",".join(HEADER), "Conversation ID , SPEAKER,Time,Text "),
    "blank rows": CSV.replace("NA\n", "NA\n\n,,,\n") + "\n\n",
    "title": "Tutoring study, spring\n\n" + CSV,
    "repeated header": CSV.replace("null\n", "null\n" + ",".join(HEADER) + "\n"),
    "index column": FRAME.to_csv(),
    "out of order": FRAME.iloc[[2, 4, 0, 3, 1]].to_csv(index=False),
    "spaces round a name": CSV.replace(",tutor,", ", tutor\xa0,", 1),
    "name's case and stop": CSV.replace(",tutor,", ",Tutor.,", 1),
    "full-width name": CSV.replace("tutor", "ｔｕｔｏｒ", 1),
    "7 as 7.0": CSV.replace("\n7,", "\n7.0,", 1),
    "day-first dates": CSV.replace("2024-03-01", "01/03/2024").replace("2024-03-02", "02/03/2024"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_reads_the_same_however_it_was_saved(form, save, said):
    corpus = read(save("study.csv", AS_SAVED[form]))
    assert said(corpus) == SAID
    assert corpus.conversations["conversation"].tolist() == ["007", "7"]
    assert corpus.turns["partner"].tolist() == [-1, 0, 1, -1, 3]
    assert corpus.turns["turn"].tolist() == [0, 0, 1, 0, 0]


def test_every_container_gives_the_same_conversations(tmp_path, save, said):
    FRAME.to_parquet(tmp_path / "t.parquet")
    book = openpyxl.Workbook()
    for row in [["A title"], [], HEADER, *ROWS]:
        book.active.append(row)
    book.active["D8"].data_type = "s"  # typed as text, not as a formula
    book.create_sheet("Notes").append(["collected in spring"])
    book.save(tmp_path / "t.xlsx")
    sources = {
        "dataframe": FRAME,
        "csv": save("t.csv.gz", gzip.compress(CSV.encode())),
        "parquet": tmp_path / "t.parquet",
        "excel": tmp_path / "t.xlsx",
        "json": save("t.jsonl", FRAME.to_dict("records")),
    }
    keys = read(FRAME).conversations["key"].tolist()
    for name, source in sources.items():
        corpus = read(source)
        assert (corpus.format, said(corpus)) == (name, SAID)
        assert corpus.conversations["key"].tolist() == keys


def test_one_exchange_a_row(save, said):
    corpus = read(save("t.csv", "chat_id,turn,prompt,response\na,2,and?,no more\na,1,hi,hello\n"))
    assert said(corpus) == [
        ("user", "hi"),
        ("model", "hello"),
        ("user", "and?"),
        ("model", "no more"),
    ]


def test_named_columns_and_a_key_of_several(save):
    path = save("t.csv", "site,pair,B4,Unit\nx,1,0,a\nx,1,1,b\ny,1,0,c\ny,1,1,d\n")
    corpus = read(path, columns={"conversation": ["site", "pair"], "role": "B4", "text": "Unit"})
    assert corpus.conversations["conversation"].tolist() == ["x/1", "y/1"]
    assert corpus.turns["direction"].tolist() == ["0", "1", "0", "1"]


def test_metadata_is_what_is_constant(save):
    text = (
        "conversation,speaker,text,arm,dose,code,email,rating,fee\n"
        'a,A,one,x,1.5,007,a@example.org,1,"1,200.50"\na,B,two,x,1.5,007,a@example.org,2,"1,200.50"\n'
    )
    corpus = read(save("t.csv", text))
    assert corpus.conversations.iloc[0, 2:].to_dict() == {
        "arm": "x",
        "dose": 1.5,
        "code": "007",
        "email": "a@example.org",
        "fee": "1,200.50",
    }
    assert list(corpus.covariates.values) == ["rating"]
    assert "fee was kept as text" in corpus.hints[0]


def test_dates_whose_order_is_ambiguous_are_refused(save):
    text = "conversation,speaker,time,text\na,A,02/01/2024,x\na,B,01/03/2024,y\na,A,01/02/2024,z\n"
    with pytest.raises(InputError, match="day first or month first"):
        read(save("t.csv", text))


@pytest.mark.parametrize(
    "encoding, text",
    [
        ("utf-8", "Un café, s’il vous plaît"),
        ("utf-16", "Un café, s’il vous plaît"),
        ("cp1252", "Schöne Grüße aus München, das wäre schön"),
        ("cp1251", "Привет, как у тебя дела сегодня"),
        ("cp932", "今日はいい天気ですね"),
        ("gb18030", "今天天气很好，我们去公园吧"),
    ],
)
def test_the_encoding_is_recognised_and_named(encoding, text, save):
    corpus = read(save("t.csv", f'speaker,text\nA,"{text}"\nB,ok\n'.encode(encoding)))
    assert corpus.texts().to_list() == [text, "ok"]
    assert corpus.encodings == [encoding.upper()] and encoding.upper() in corpus.hints[-1]
    assert ("guessed" in str(corpus.notes)) == (not encoding.startswith("utf"))


def test_a_named_encoding_is_not_second_guessed(save, said):
    path = save("t.csv", CSV.encode("cp850"))
    assert said(read(path, encoding="cp850")) == SAID
    with pytest.raises(InputError, match="is not UTF-8 text"):
        read(path, encoding="utf-8")


def test_a_merged_message_was_said_once(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["chat", "speaker", "text", "code"],
        [1, "A", "a", 1],
        [None] * 3 + [2],
        [None, "B", "b", 3],
    ]:
        book.active.append(row)
    for cells in ("A2:A4", "B2:B3", "C2:C3"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx").texts().to_list() == ["a", "b"]


@pytest.mark.parametrize("seed", range(3))
def test_any_text_survives_a_shuffled_table_read_in_small_batches(seed, save, monkeypatch):
    monkeypatch.setattr("accom_bayes.corpus.formats.table.BATCH_ROWS", 7)
    monkeypatch.setattr("accom_bayes.corpus.store._IN_MEMORY", 200)
    rng = random.Random(seed)
    rows = [
        (
            f"c{number}",
            "AB"[at % 2],
            at,
            "<" + "".join(rng.choices("ab ,;\t\n\"'é😀\\", k=12)) + ">",
        )
        for number in range(6)
        for at in range(5)
    ]
    shuffled = pd.DataFrame(rng.sample(rows, len(rows)), columns=HEADER)
    corpus = read(save("t.csv", shuffled.to_csv(index=False, sep=",;\t"[seed])))
    names = corpus.conversations["conversation"].to_numpy()[corpus.turns["conversation"]]
    found = sorted(zip(names, corpus.texts(), strict=True), key=lambda pair: pair[0])
    assert found == [(row[0], row[3]) for row in rows]
