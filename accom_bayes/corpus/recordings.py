"""One recording that was saved in several formats is read once."""

import re
from collections import Counter, defaultdict
from pathlib import PurePath
from typing import NamedTuple

import polars as pl

from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.context import Context

# Those that say best who speaks when come first.
_FORMS = (".cha", ".vtt", ".eaf", ".textgrid", ".json", ".csv", ".tsv", ".srt", ".txt", ".docx")
_SAME = 0.6  # the share of its runs of three words that a copy has in common with the original
_WHOLE = 0.8  # the share of the longest copy's words that the one read must have
_NAMESAKES = 20  # more files of one name are told apart by their folders, so those must match


class _File(NamedTuple):
    conversation: int
    path: PurePath
    words: str


def copies(messages: pl.DataFrame, collector: Collector, context: Context) -> dict[int, int]:
    """For each conversation that is a copy, the one that is read in its place.

    Files of different types are one recording if they have the same words, or the same name and
    mostly the same words. Each format cuts speech into messages in its own way, so that is ignored.
    """
    held = Counter(collector.origin_of)
    paths = {
        number: PurePath(re.sub(r"\.(gz|bz2|xz)$", "", collector.origins[origin].name.lower()))
        for number, origin in enumerate(collector.origin_of)
        if held[origin] == 1 and not collector.origins[origin].messenger
    }
    if len({path.suffix for path in paths.values()}) < 2 or not collector.has_text:
        return {}
    files = _files(messages, paths, collector)
    namesakes = Counter(_name(file) for file in files)
    by_name, by_words = defaultdict(list), defaultdict(list)
    for file in files:
        by_name[_name(file), namesakes[_name(file)] > _NAMESAKES and file.path.parent].append(file)
    found = {copy: kept for group in by_name.values() for copy, kept in _near_copies(group).items()}
    for file in files:
        if file.conversation not in found:
            by_words[file.words].append(file)
    for first, *others in map(_best_first, by_words.values()):
        again = [file for file in others if file.path.suffix != first.path.suffix]
        found |= {file.conversation: first.conversation for file in again}
    context.left_out["files that hold a recording again in another format"] += len(found)
    for pair in list(found.items())[:5]:
        copy, read = (collector.origins[collector.origin_of[number]].short for number in pair)
        context.hint(f"{copy} is the same recording as {read}.")
    return found


def _files(messages: pl.DataFrame, paths: dict[int, PurePath], collector: Collector) -> list[_File]:
    messages = messages.filter(pl.col("conversation").is_in(list(paths)))
    counts = messages.group_by("conversation", maintain_order=True).len()
    texts = collector.store.join(
        messages["stored"].to_numpy().astype(int), counts["len"].to_numpy()
    )
    # Where words are not written apart, each character stands for one.
    words = texts.str.to_lowercase().str.extract_all(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\w+?\b")
    found = zip(counts["conversation"], words.list.join(" "), strict=True)
    return [_File(number, paths[number], said) for number, said in found if said]


def _name(file: _File) -> str:
    """Zoom's `a.transcript.vtt` is a namesake of `a.docx`, and `a.1.vtt` is not."""
    return re.sub(r"(\.[^\W\d]+)+$", "", file.path.stem)


def _best_first(files: list[_File]) -> list[_File]:
    longest = max(len(file.words) for file in files)

    def rank(file: _File) -> tuple[bool, int]:
        form = _FORMS.index(file.path.suffix) if file.path.suffix in _FORMS else len(_FORMS)
        return len(file.words) < _WHOLE * longest, form

    return sorted(files, key=rank)


def _near_copies(namesakes: list[_File]) -> dict[int, int]:
    if len({file.path.suffix for file in namesakes}) < 2:
        return {}
    kept: list[tuple[_File, set[tuple[str, str, str]]]] = []
    found = {}
    for file in _best_first(namesakes):
        words = file.words.split()
        runs = set(zip(words, words[1:], words[2:], strict=False))
        for other, theirs in kept:
            if other.path.suffix != file.path.suffix and len(runs & theirs) > _SAME * len(runs):
                found[file.conversation] = other.conversation
                break
        else:
            kept.append((file, runs))
    return found
