import gzip
import io
import tarfile
import zipfile

import pytest

from accom_bayes.cli import main
from accom_bayes.corpus import limits, read
from accom_bayes.errors import InputError

HEAD = "conversation,speaker,text\n"
GOOD = HEAD + "1,A,hello\n1,B,hi\n"
LINE = '{"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]}\n'

BAD = {
    "empty.csv": ("", "is empty"),
    "empty.jsonl": ("", "is empty"),
    "header.csv": (HEAD, "no conversations"),
    "cut.jsonl": (LINE + LINE[:50], "line 2: not valid JSON"),
    "cut.json": ("[" + LINE, "not valid JSON"),
    "cut.csv": (GOOD + '1,A,"and th', "line 4: a quoted cell is not closed"),
    "cut.csv.gz": (gzip.compress(GOOD.encode(), mtime=0)[:-9], "truncated or damaged"),
    "cut.parquet": (b"PAR1 and no more", "cannot be read as parquet"),
    "cut.zip": (b"PK\x03\x04", "truncated or damaged"),
    "cut.tar.gz": (gzip.compress(b"no tar", mtime=0), "truncated or damaged"),
    "cut.xlsx": (b"PK\x03\x04", "not a readable .xlsx"),
    "comma.csv": (GOOD + "1,A,well, yes\n", "line 4: 4 cells, but the header has 3"),
    "broken.tsv": ("speaker\ttext\nA\tone\nline\nB\ttwo\n", "line 3: 1 cells"),
    "unit.csv": (
        ",Unit,B2\n0,private,x\n",
        "columns are 'Unit', 'B2'. Name it with --column text=",
    ),
    "nobody.csv": ("conversation,text\n1,a\n", "--column speaker="),
    "unkeyed.csv": ("B2,speaker,text\n1,A,a\n1,B,b\n", "--column conversation=NAME"),
    "blank.csv": (GOOD + ",A,lost\n", "line 4: conversation is blank"),
    "alone.csv": (HEAD + "1,A,a\n1,A,b\n", "only one speaker"),
    "time.csv": ("speaker,time,text\nA,2024-01-01,a\nB,soon,b\n", "line 3: cannot read 'soon'"),
    "field.jsonl": ('{"messages": [{"role": "user", "words": "a"}]}', "--column text="),
    "loop.json": ('{"mapping": {"a": {"parent": "a"}}, "current_node": "a"}', "form a loop"),
    "deep.json": ('{"a":' * 150 + "1" + "}" * 150, "nested deeper than the limit of 100"),
    "deeper.json": ("[" * 200_000, "nested deeper than the limit of 100"),
    "prose.txt": ("Once upon a time\n", "no lines like 'Speaker: text'"),
    "sheet.xls": (b"\xd0\xcf\x11\xe0", "Save it as CSV or .xlsx"),
    "binary.csv": (GOOD.encode() + b"\0\1\2\xff" * 50, "--encoding"),
    "old.doc": (b"\xd0\xcf\x11\xe0", "Save it as .docx"),
    "cut.docx": (b"PK\x03\x04", "not a readable .docx"),
    "cut.eaf": ("<ANNOTATION_DOCUMENT><TIER", "not readable XML"),
    "entity.eaf": ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DOCTYPE"),
    "odd.TextGrid": ("ooBinaryFile", "save it as a text file"),
    "nameless.srt": ("1\n00:00:01,000 --> 00:00:02,000\nhello\n", "who speaks"),
    "nameless.json": ('{"segments": [{"start": 0, "text": "hello"}]}', "who speaks"),
    "times.vtt": ("WEBVTT\n\n00:01.000 --> soon\nA: hello\n", "line 3: cannot read the cue"),
    "dates.txt": ("13/1/24, 10:00 - A: a\n1/13/2024, 10:00 - B: b\n", "no order of day, month"),
    "undated.json": (
        '{"type": "bot_chat", "messages": [{"type": "message", "text": "a"}]}',
        "date",
    ),
    "cell.csv": ('id,chat\n1,"[{""role"": ""user"", ""cont"\n', "line 2: the list in chat is cut"),
    "uneven.jsonl": ('{"speakers": ["A", "B"], "messages": ["a", "b", "c"]}', "speakers lists 2"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_exits_2_naming_the_file_and_the_cause(name, save, capsys):
    content, cause = BAD[name]
    assert main(["inspect", str(save(name, content))]) == 2
    printed = capsys.readouterr()
    assert name in printed.err and cause in printed.err and not printed.out


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"columns": {"text": "Unit"}}, "no column 'Unit'"),
        ({"columns": {"txet": "text"}}, "use one of"),
        ({"format": "sav"}, "Unknown format"),
        ({"encoding": "klingon"}, "Unknown encoding"),
        ({"sample": 0}, "1 or more"),
        ({"silence": 0}, "more than 0 hours"),
        ({"silence": 2}, "applies only to messengers"),
        ({"models": "m"}, "leave out --ai-model"),
    ],
)
def test_bad_options(options, cause, save):
    with pytest.raises(InputError, match=cause):
        read(save("t.csv", GOOD), **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "absent.csv")


def test_a_broken_file_among_good_ones_is_not_passed_over(save):
    save("study/a.csv", GOOD)
    with pytest.raises(InputError, match=r"b\.csv: no column of text"):
        read(save("study/b.csv", "conversation,speaker,txt\n1,A,a\n").parent)


def test_format_overrides_the_ending(save):
    assert read(save("log.csv", LINE), format="jsonl").texts().to_list() == ["a", "b"]


@pytest.mark.parametrize("name, good, word", [("t.csv", GOOD, "hello"), ("t.jsonl", LINE, "b")])
def test_a_message_over_the_limit(name, good, word, save):
    with pytest.raises(InputError, match="over the limit of 10,000,000 bytes"):
        read(save(name, good.replace(word, "x" * (limits.MESSAGE_BYTES + 1))))


def pack(path, members):
    if path.suffix in (".zip", ".docx"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.csv.gz", "a.docx", "in/WhatsApp.zip"])
def test_an_archive_that_unpacks_too_far(name, tmp_path, save, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_FLOOR", 100_000)
    text = GOOD + " " * 2_000_000
    if name == "a.csv.gz":
        path = save(name, gzip.compress(text.encode()))
    else:
        path = pack(save(name, ""), {"word/document.xml" if name == "a.docx" else "a.csv": text})
    with pytest.raises(InputError, match="unpacks to more than 200 times"):
        read(path.parent if "/" in name else path)


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_members_are_never_written_under_their_names(name, tmp_path, monkeypatch):
    inner = tmp_path / "inner"
    inner.mkdir()
    monkeypatch.chdir(inner)
    monkeypatch.setattr("tempfile.tempdir", str(inner))
    members = {"../up.csv": GOOD, str(tmp_path / "absolute.csv"): GOOD.replace("hi", "hey")}
    path = pack(inner / name, members)
    assert len(read(path).conversations) == 2
    assert sorted(tmp_path.rglob("*")) == [inner, path]
