import random
import zipfile

import pytest

from accom_bayes.corpus import read
from accom_bayes.errors import InputError

WORDS = ["we", "can't", "café", "好的", "at 10:30", "to", "from", "-", "[1]", "42", '"so"', "it."]
# The file's ending and format, what it begins with, and one message.
STYLES = [
    ("txt", "transcript", "", "{who}: {text}\n"),
    ("txt", "transcript", "", "[00:{n:02}:05] {who}: {text}\n\n"),
    ("txt", "otter", "", "{who}  {n}:05\n{text}\n\n"),
    ("txt", "otter", "Call\nTue, Mar 05, 2024 • 45:12\n\nSPEAKERS\n\n", "{who} {n}:05\n{text}\n\n"),
    ("txt", "teams", "", "0:{n}:5.0 --> 0:{n}:9.250\n{who}\n{text}\n"),
    ("txt", "teams", "Call\nAnn started transcription\n", "\n{who}   {n}:05\n{text}\n"),
    ("txt", "zoom", "", "[{who}] 10:{n:02}:05\n{text}\n\n"),
    ("txt", "zoom", "", "2024-03-05 10:{n:02}:05 From {who} To Everyone:\n\t{text}\n\n"),
    ("txt", "zoom", "", "10:{n:02}:05\t Von  {who}  an  Alle : {text}\n"),
    ("txt", "zoom", "", "10:{n:02}:05\t From  {who} : {text}\n"),
    ("srt", "srt", "", "{n}\n00:{n:02}:05,000 --> 00:{n:02}:09,000\n{who}: <i>{text}</i>\n\n"),
    ("txt", "srt", "", "{n}\n00:{n:02}:05,000 --> 00:{n:02}:09,000\n[{who}]: {text}\n\n"),
    (
        "vtt",
        "vtt",
        "WEBVTT\n\n",
        "id-{n}\n{n:02}:05.000 --> {n:02}:09.000\n<v {who}>{text}</v>\n\n",
    ),
]


def heard(corpus):
    return list(zip(corpus.turns["speaker"], corpus.texts(), strict=True))


@pytest.mark.parametrize("seed", range(len(STYLES)))
def test_any_transcript_comes_back(seed, save):
    rng, (ending, format, text, message) = random.Random(seed), STYLES[seed]
    people = rng.sample(["Ann Lee", "Speaker 2", "Lee, Bo", "Zoë", "田中", "Cy (she/her)"], 3)
    said = []
    for n in range(30):
        lines = [" ".join(["so", *rng.choices(WORDS, k=4)]) for _ in range(rng.randint(1, 3))]
        said.append((people[n % 3], "\n".join(lines)))
        text += message.format(n=n, who=said[-1][0], text=said[-1][1])
    corpus = read(save(f"a.{ending}", text.replace("\n", rng.choice(["\n", "\r\n"]))))
    assert (corpus.format, heard(corpus)) == (format, said)


TIMES = ["\t00:00:{n:02}.000\t{n}.0\t59.0", "{n}.5\t99.0", "0{side}\t{n}.5\t99.0", "{n}000\t99000"]


@pytest.mark.parametrize("seed", range(len(TIMES)))
def test_any_tab_export_of_elan_comes_back(seed, save):
    rng = random.Random(seed)
    texts = [" ".join(rng.choices(WORDS, k=rng.randint(1, 3))) for _ in range(20)]
    row = "T{side}\t" + TIMES[seed] + "\t{text}\n"
    rows = [row.format(side=n % 2, n=n, text=text) for n, text in enumerate(texts)]
    assert read(save("a.txt", "".join(sorted(rows)))).texts().to_list() == texts


def test_zooms_reactions_quotes_and_direct_messages(save):
    said = [
        ("Ann (pronouns: she) to Everyone", "hello"),
        ("Bo to Cy(Direct Message)", "psst"),
        ("Cy to Everyone", 'Reacted to "hello" with 👍'),
        ("Bo to Everyone", 'Replying to "hello"\n\t\n\thi'),
        ("Cy to Bo(Direct Message)", "what"),
    ]
    corpus = read(save("m.txt", "".join(f"10:00:00 From {who}:\n\t{t}\n" for who, t in said)))
    assert heard(corpus) == [
        ("Ann (pronouns: she)", "hello"),
        ("Bo", "hi"),
        ("Bo", "psst"),
        ("Cy", "what"),
    ]
    assert corpus.conversations["conversation"].tolist() == ["m", "m:private 1"]


def test_a_name_that_begins_like_zooms_from(save):
    corpus = read(save("a.txt", "10:00:05 De Vries: so\n10:00:09 Bo: fine\n"))
    assert heard(corpus) == [("De Vries", "so"), ("Bo", "fine")]


def test_subtitles_that_name_a_speaker_only_at_a_change(save):
    cues = ["ANN: so", "we go", "- now\n- BO: fine", "1984"]
    text = "".join(f"{n}\n0:0:{n},0 --> 0:0:{n},9\n{cue}\n\n" for n, cue in enumerate(cues))
    assert heard(read(save("a.srt", text))) == [("ANN", "so\nwe go\n- now"), ("BO", "fine\n1984")]


def document(path, body):
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("word/document.xml", f'<document xmlns="{space}">{body}</document>')
    return path


def paragraphs(*texts):
    return "".join(f"<p><r><t>{text.replace('|', '</t><br/><t>')}</t></r></p>" for text in texts)


def test_teams_in_word_beside_its_captions_and_a_form(tmp_path, save):
    texts = ["Call", "|Ann started transcription", "|Ann   0:03|so|we go", "|Bo   1:00:09|fine"]
    path = document(tmp_path / "a.docx", paragraphs(*texts, "|Ann stopped transcription"))
    corpus = read(path)
    assert heard(corpus) == [("Ann", "so\nwe go"), ("Bo", "fine")]
    assert corpus.left_out == {"lines before the first speaker": 2, "notices": 1}
    save("a.vtt", "WEBVTT\n\n00:03.000 --> 00:09.000\n<v Ann>so we go<v Bo>fine")
    assert heard(read(tmp_path)) == [("Ann", "so we go"), ("Bo", "fine")]
    document(tmp_path / "form.docx", paragraphs("Title: Calls", "Date: May"))
    with pytest.raises(InputError, match="(?s)form.docx is in no known.*move it elsewhere"):
        read(tmp_path)


def test_files_of_one_name_in_several_folders_are_all_read(tmp_path, save):
    for name in "ab":
        save(f"{name}/call.vtt", f"WEBVTT\n\n00:03.000 --> 00:09.000\n<v Ann>{name}<v Bo>fine")
    assert len(read(tmp_path / "*" / "call.vtt").conversations) == 2


def test_a_table_in_word(tmp_path):
    rows = [("Speaker", "Text"), ("Ann", "so|we go"), ("Bo", "fine")]
    cells = ["".join(f"<tc>{paragraphs(cell)}</tc>" for cell in row) for row in rows]
    path = document(tmp_path / "a.docx", "".join(f"<tr>{row}</tr>" for row in cells))
    assert heard(read(path)) == [("Ann", "so we go"), ("Bo", "fine")]


def test_elan_reads_one_tier_for_each_participant(save):
    def tier(facts, link, text):
        value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
        kind = "REF_ANNOTATION" if "ANNOTATION_REF" in link else "ALIGNABLE_ANNOTATION"
        return f"<TIER {facts}><ANNOTATION><{kind} {link}>{value}</{kind}></ANNOTATION></TIER>"

    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{n}"/>' for n in (1, 2))
    tiers = [
        tier('TIER_ID="B" PARTICIPANT="Bo"', 'ANNOTATION_ID="a" TIME_SLOT_REF1="t2"', "it is"),
        tier('TIER_ID="hands" PARTICIPANT="Bo"', 'ANNOTATION_ID="b" TIME_SLOT_REF1="t1"', "wave"),
        tier('TIER_ID="B-de" PARENT_REF="B"', 'ANNOTATION_ID="c" ANNOTATION_REF="a"', "so ist es"),
        tier('TIER_ID="ref@A"', 'ANNOTATION_ID="d" TIME_SLOT_REF1="t1"', "001"),
        tier('TIER_ID="tx@A" PARENT_REF="ref@A"', 'ANNOTATION_ID="e" ANNOTATION_REF="d"', "late?"),
    ]
    corpus = read(
        save("a.eaf", f"<ANNOTATION_DOCUMENT>{slots}{''.join(tiers)}</ANNOTATION_DOCUMENT>")
    )
    assert heard(corpus) == [("A", "late?"), ("Bo", "it is")]
    assert corpus.left_out == {"annotations on tiers that are not speech": 3}


@pytest.mark.parametrize("form", ["short_textgrid", "long_textgrid"])
def test_a_textgrid_from_an_aligner(form, tmp_path, save):
    from praatio import textgrid

    grid = textgrid.Textgrid()
    for name, entries in {
        "Bo - words": [(2, 3, 'a "café"')],
        "Bo - phones": [(2, 3, "k a f e")],
        "Ann - words": [(0.5, 1, "where"), (1, 2, "sp"), (4, 5, "good")],
    }.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, 5))
    grid.save(str(tmp_path / "a"), form, includeBlankSpaces=True)
    corpus = read(save("a.TextGrid", (tmp_path / "a").read_text("utf-8").encode("utf-16")))
    assert heard(corpus) == [("Ann", "where"), ("Bo", 'a "café"'), ("Ann", "good")]
    with pytest.raises(InputError, match="truncated"):
        read(save("cut.TextGrid", (tmp_path / "a").read_text("utf-8").partition('"sp"')[0]))
