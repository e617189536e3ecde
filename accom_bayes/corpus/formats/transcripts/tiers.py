"""Annotations on tiers: ELAN's `.eaf` and its tab export, and Praat's TextGrid."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.markup import parse_xml
from accom_bayes.corpus.formats.transcripts.conversation import in_time, seconds
from accom_bayes.errors import InputError

# Words in tiers' names. The lists are model-written.
_SPEECH = "words?|utterances?|utts?|speech|tx|trs|text|ortho?\\w*|transcri\\w+|sentences?|ipus?"
_NOT_SPEECH = (
    "phon(?:e|eme|etic)?s?|syllables?|tones?|gest\\w*|gaze|head|comments?|notes?|transl\\w+|gloss\\w*"
    "|pos|morph\\w*|(?-i:ft|ge|mb)|ref|noises?|events?|topics?|codes?|coding"
)
_WHO = re.compile(r"(?i)(?:speakers?|spkr?|talker|who|participant)(?:[ _-]?(?:id|name|label))?")
_TIME = r"\d+(?::\d+)*(?:[.,]\d+)?"
_PARTICIPANT = r"(?:(?!\d+[:.,]\d|\d+\t\d+\t)([^\t]*)\t)?"
_ROW = re.compile(rf"([^\t]+)\t{_PARTICIPANT}({_TIME})((?:\t{_TIME})+)\t(.*?)((?:\t[^\t]*\.eaf)*)")
_SIZES = re.compile(r'(?:<exists>|"(?:Interval|Text)Tier"\s+.*\s+.*\s+.*\n)[a-z:=\s]*(\d+)')
_SILENCE = {"", "sp", "sil", "#", "_", "<p:>", "<sil>", "<unk>"}  # as aligners mark it


class _Span(NamedTuple):
    start: float
    end: float
    text: str


@dataclass
class _Tier:
    name: str
    participant: str = ""
    said: list[_Span] = field(default_factory=list)
    spoken: bool = True  # unless the file says that it is not


def exported(text: str) -> bool:
    """Whether this is ELAN's tab export, which has no header."""
    first = [line for line in text[:5000].split("\n")[:5] if line and not line.startswith('"#')]
    return len(first) > 1 and all(map(_ROW.fullmatch, first[:2]))


def read_elan(file: File, context: Context) -> Iterator[Batch]:
    recordings = {"": _eaf(file)} if file.suffix in (".eaf", ".xml") else _tab_export(file)
    for number, (path, tiers) in enumerate(recordings.items(), 1):
        name = PurePosixPath(path.replace("\\", "/").split("\t")[-1]).stem
        inner = PurePosixPath(f"{file.stem}:{number} {name}.eaf")
        own = replace(file, inner=inner) if len(recordings) > 1 else file
        yield from _conversation(tiers, "elan", own, context)


def read_textgrid(file: File, context: Context) -> Iterator[Batch]:
    from praatio.utilities import errors, textgrid_io

    text = "".join(file.lines())
    try:
        tiers = [
            _Tier(
                tier["name"],
                said=[
                    _Span(float(entry[0]), float(entry[-2]), entry[-1]) for entry in tier["entries"]
                ],
                spoken=tier["class"] == "IntervalTier",
            )
            for tier in textgrid_io.parseTextgridStr(text + "\n", True)["tiers"]
        ]
        # The parser passes over an early end of the file.
        if sum(map(int, _SIZES.findall(text))) != sum(1 + len(tier.said) for tier in tiers):
            raise ValueError
    except (errors.PraatioException, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{file.name} is not a readable TextGrid. It may be truncated; otherwise, in Praat, "
            "save it as a text file."
        ) from None
    yield from _conversation(tiers, "textgrid", file, context)


def _eaf(file: File) -> list[_Tier]:
    with file.binary() as stream:
        root = parse_xml(stream, file.name)
    times: dict[str | None, float] = {}
    time = 0.0
    for slot in root.iter("TIME_SLOT"):  # they are in order, and some have no time of their own
        value = slot.get("TIME_VALUE", "")
        times[slot.get("TIME_SLOT_ID")] = time = int(value) if value.isdecimal() else time
    spans = {
        each.get("ANNOTATION_ID"): (
            times.get(each.get("TIME_SLOT_REF1"), 0),
            times.get(each.get("TIME_SLOT_REF2"), 0),
        )
        for each in root.iter("ALIGNABLE_ANNOTATION")
    }
    kinds = root.iterfind("LINGUISTIC_TYPE[@CONTROLLED_VOCABULARY_REF]")
    coded = {kind.get("LINGUISTIC_TYPE_ID") for kind in kinds}
    tiers = []
    for tier in root.iter("TIER"):
        name, parent = tier.get("TIER_ID", ""), tier.get("PARENT_REF")
        # A dependent tier comments on its parent, unless the parent only numbers the utterances.
        own = parent is None or bool(_has(_NOT_SPEECH, parent) and _has(_SPEECH, name))
        said = [
            _Span(*spans.get(each.get("ANNOTATION_REF") or each.get("ANNOTATION_ID"), (0, 0)), text)
            for each in tier.iterfind("ANNOTATION/*")
            if (text := each.findtext("ANNOTATION_VALUE"))
        ]
        spoken = own and tier.get("LINGUISTIC_TYPE_REF") not in coded
        tiers.append(_Tier(name, tier.get("PARTICIPANT", ""), said, spoken))
    return tiers


def _tab_export(file: File) -> dict[str, list[_Tier]]:
    """The tiers of each recording. An export of several names the file at the end of each row."""
    recordings: dict[str, dict[str, _Tier]] = defaultdict(dict)
    for number, line in enumerate(file.lines(), 1):
        if row := _ROW.fullmatch(line.rstrip("\n")):
            tier = recordings[row[6]].setdefault(row[1], _Tier(row[1], row[2] or ""))
            start, later = seconds(row[3]), row[4].split()
            # Each time may be given in several units: start, then end, then perhaps duration.
            end = next((seconds(t) for t in later if (":" in t) == (":" in row[3])), start)
            tier.said.append(_Span(start, max(start, end), row[5]))
        elif line.strip() and not line.startswith('"#'):
            raise InputError(
                f"{file.name}, line {number}: expected a tier, times and an annotation. Read the "
                ".eaf file instead."
            )
    return {path: list(tiers.values()) for path, tiers in recordings.items()} or {"": []}


def _has(words: str, name: str) -> re.Match[str] | None:
    return re.search(rf"(?i)(?<![^\W_])(?:{words})(?![^\W_])", name)


def _speaker(tier: _Tier) -> str:
    name = tier.name
    if kind := _has(_SPEECH, name):
        name = (name[: kind.start()] + name[kind.end() :]).strip(" -_@.:()")
    return tier.participant.strip() or name or tier.name


def _may_be_speech(tier: _Tier) -> bool:
    """What follows an `@` is the speaker, whose initials may also spell a kind of tier."""
    kind = tier.name.partition("@")[0] if tier.name != tier.participant else ""
    return bool(tier.said) and tier.spoken and not _has(_NOT_SPEECH, kind)


def _names_speakers(tier: _Tier) -> bool:
    """Whether it says who speaks. `speaker` may also be the role of one who tells a story."""
    labels = [span.text for span in tier.said]
    named = _WHO.fullmatch(tier.name.strip()) and len(set(labels)) > 1
    few = 2 * len(set(labels)) <= len(labels) + 2
    return bool(named) and few and all(len(label.split()) <= 3 for label in labels)


def _speaking(turns: list[_Span], span: _Span) -> str | None:
    """Who speaks in the middle of the span."""
    middle = (span.start + span.end) / 2
    at = bisect_right(turns, middle, key=lambda turn: turn.start) - 1
    return turns[at].text if at >= 0 and middle <= turns[at].end else None


def _conversation(tiers: list[_Tier], format: str, file: File, context: Context) -> Iterator[Batch]:
    """Each speaker's speech is on one tier: that named so, or else that with most words."""
    for tier in tiers:
        tier.said = [span for span in tier.said if span.text.strip() not in _SILENCE]
    labels = next((tier for tier in tiers if _names_speakers(tier)), None)
    usable = [tier for tier in tiers if tier is not labels and _may_be_speech(tier)]
    if len({tier.participant for tier in usable} - {""}) > 1:
        usable = [tier for tier in usable if tier.participant]
    own = defaultdict(list)
    for tier in usable:
        own["" if labels else _speaker(tier)].append(tier)

    def merit(tier: _Tier) -> tuple[bool, int, int]:
        words = sum(len(span.text.split()) for span in tier.said)
        return bool(_has(_SPEECH, tier.name)), words, -len(tier.said)

    chosen = {speaker: max(theirs, key=merit) for speaker, theirs in own.items()}
    if others := [tier for tier in tiers if tier.said and tier not in (labels, *chosen.values())]:
        context.left_out["annotations on tiers that are not speech"] += sum(
            len(t.said) for t in others
        )
        context.hint(f"Tiers not read as speech: {', '.join(tier.name for tier in others)}.")
    turns = sorted(labels.said) if labels else []
    rows = [
        (span.start, 1, who or _speaking(turns, span), span.text)
        for who, tier in chosen.items()
        for span in tier.said
    ]
    return in_time(rows, format, file, context)
