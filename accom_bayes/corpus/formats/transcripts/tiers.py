"""Annotations on tiers: ELAN's `.eaf` and its tab export, and Praat's TextGrid."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.markup import parse_xml
from accom_bayes.corpus.formats.transcripts.conversation import in_time, seconds
from accom_bayes.errors import InputError

# Words in tiers' names. The lists are model-written.
_SPEECH = "words?|utterances?|utts?|speech|tx|trs|text|ortho?\\w*|transcri\\w+|sentences?|ipus?"
_NOT_SPEECH = (
    "phon(?:e|eme|etic)?s?|syllables?|tones?|gest\\w*|gaze|head|comments?|notes?|transl\\w+|gloss\\w*"
    "|pos|morph\\w*|ft|ge|mb|ref|noises?|events?|topics?|codes?|coding"
)
_TIME = r"\d+(?::\d+)*(?:[.,]\d+)?"
_PARTICIPANT = r"(?:(?!\d+[:.,]\d|\d+\t\d+\t)([^\t]*)\t)?"
_ROW = re.compile(rf"([^\t]+)\t{_PARTICIPANT}({_TIME})(?:\t{_TIME})+\t(.*?)(?:\t[^\t]*\.eaf)*")
_SIZES = re.compile(r'(?:<exists>|"(?:Interval|Text)Tier"\s+.*\s+.*\s+.*\n)[a-z:=\s]*(\d+)')
_SILENCE = {"", "sp", "sil", "#", "_", "<p:>", "<sil>", "<unk>"}  # as aligners mark it


@dataclass
class _Tier:
    name: str
    participant: str = ""
    said: list[tuple[float, str]] = field(default_factory=list)
    spoken: bool = True  # unless the file says that it is not


def exported(text: str) -> bool:
    """Whether this is ELAN's tab export, which has no header."""
    first = [line for line in text[:5000].split("\n")[:5] if line and not line.startswith('"#')]
    return len(first) > 1 and all(map(_ROW.fullmatch, first[:2]))


def read_elan(file: File, context: Context) -> Iterator[Batch]:
    tiers = _eaf(file) if file.suffix in (".eaf", ".xml") else _tab_export(file)
    yield from _conversation(tiers, "elan", file, context)


def read_textgrid(file: File, context: Context) -> Iterator[Batch]:
    from praatio.utilities import errors, textgrid_io

    text = "".join(file.lines())
    try:
        tiers = [
            _Tier(
                tier["name"],
                said=[(float(entry[0]), entry[-1]) for entry in tier["entries"]],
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
    for each in root.iter("ALIGNABLE_ANNOTATION"):
        times[each.get("ANNOTATION_ID")] = times.get(each.get("TIME_SLOT_REF1"), 0)
    kinds = root.iterfind("LINGUISTIC_TYPE[@CONTROLLED_VOCABULARY_REF]")
    coded = {kind.get("LINGUISTIC_TYPE_ID") for kind in kinds}
    tiers = []
    for tier in root.iter("TIER"):
        name, parent = tier.get("TIER_ID", ""), tier.get("PARENT_REF")
        # A dependent tier comments on its parent, unless the parent only numbers the utterances.
        own = parent is None or bool(_has(_NOT_SPEECH, parent) and _has(_SPEECH, name))
        said = [
            (times.get(each.get("ANNOTATION_REF") or each.get("ANNOTATION_ID"), 0), text)
            for each in tier.iterfind("ANNOTATION/*")
            if (text := each.findtext("ANNOTATION_VALUE"))
        ]
        spoken = own and tier.get("LINGUISTIC_TYPE_REF") not in coded
        tiers.append(_Tier(name, tier.get("PARTICIPANT", ""), said, spoken))
    return tiers


def _tab_export(file: File) -> list[_Tier]:
    tiers: dict[str, _Tier] = {}
    for number, line in enumerate(file.lines(), 1):
        if row := _ROW.fullmatch(line.rstrip("\n")):
            tier = tiers.setdefault(row[1], _Tier(row[1], row[2] or ""))
            tier.said.append((seconds(row[3]), row[4]))
        elif line.strip() and not line.startswith('"#'):
            raise InputError(
                f"{file.name}, line {number}: expected a tier, times and an annotation. Read the "
                ".eaf file instead."
            )
    return list(tiers.values())


def _has(words: str, name: str) -> re.Match[str] | None:
    return re.search(rf"(?i)(?<![^\W_])(?:{words})(?![^\W_])", name)


def _speaker(tier: _Tier) -> str:
    name = tier.name
    if kind := _has(_SPEECH, name):
        name = (name[: kind.start()] + name[kind.end() :]).strip(" -_@.:()")
    return tier.participant.strip() or name or tier.name


def _conversation(tiers: list[_Tier], format: str, file: File, context: Context) -> Iterator[Batch]:
    """Each speaker's speech is on one tier: that named so, or else that with most words."""
    for tier in tiers:
        tier.said = [(start, text) for start, text in tier.said if text.strip() not in _SILENCE]
    usable = [t for t in tiers if t.said and t.spoken and not _has(_NOT_SPEECH, t.name)]
    if len({tier.participant for tier in usable} - {""}) > 1:
        usable = [tier for tier in usable if tier.participant]
    own = defaultdict(list)
    for tier in usable:
        own[_speaker(tier)].append(tier)

    def merit(tier: _Tier) -> tuple[bool, int, int]:
        words = sum(len(text.split()) for _, text in tier.said)
        return bool(_has(_SPEECH, tier.name)), words, -len(tier.said)

    chosen = {speaker: max(theirs, key=merit) for speaker, theirs in own.items()}
    if others := [tier for tier in tiers if tier.said and tier not in chosen.values()]:
        context.left_out["annotations on tiers that are not speech"] += sum(
            len(t.said) for t in others
        )
        context.hint(f"Tiers not read as speech: {', '.join(tier.name for tier in others)}.")
    rows = [(start, 1, who, text) for who, tier in chosen.items() for start, text in tier.said]
    return in_time(rows, format, file, context)
