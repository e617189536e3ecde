"""Which language each conversation is in, which turns stray from it, and what a list covers."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import polars as pl
import pycld2

from accom_bayes.corpus import Corpus
from accom_bayes.features import shards
from accom_bayes.features.languages import COVERED, ENGLISH, language
from accom_bayes.features.lexicon import Lexicon, built_in
from accom_bayes.features.tokens import prose

_HEAD, _SAMPLED = 200, 3  # characters of a turn; and exchanges of a conversation, at the least
_SHARD_BYTES = 16_000_000
_FEWEST = 40  # bytes of letters, below which the library's word is not taken
# The library is not asked about a turn of an English conversation that has one of these.
_PLAINLY_ENGLISH = re.findall(
    r"[^|]+",
    "the | you| and |that|this |with |have |they |what |know|yeah|it's|n't | are |think| it |ould |"
    " to be |please|about|there|-hum|-huh",
)
_WIDESPREAD = re.findall(
    r"\w+", "ar bg bn cs da el fa fi he hi hr hu id ko no pl ro sk sr sv ta th tr uk ur vi"
)
_KANA = re.compile("[ぁ-ヿ]")  # without any, dates and addresses in Chinese pass for Japanese
_found: WeakKeyDictionary[Corpus, "Languages"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Languages:
    """Each conversation's ISO 639 code, and whether each turn is in another language than that."""

    codes: pd.Categorical
    stray: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus) -> "Languages":
        if corpus not in _found:
            _found[corpus] = _identified(corpus)
        return _found[corpus]

    @property
    def counts(self) -> dict[str, int]:
        """The commonest first."""
        counts = pd.Series(self.codes).value_counts().sort_index()
        return {
            str(k): int(n) for k, n in counts.sort_values(ascending=False, kind="stable").items()
        }

    @property
    def commonest(self) -> str:
        return next(iter(self.counts))


def code_of(name: object) -> str | None:
    """From "German", "de", "deu" or "de-AT". None if it names no language."""
    text = str(name).strip().casefold()
    return _codes().get(text) or _codes().get(re.split(r"[-_,;( ]", text)[0])


def name_of(code: str) -> str:
    names = language(code).names or [n.title() for n, c in pycld2.LANGUAGES if _plain(c) == code]
    return names[0] if names else code


def covered_by(lexicon: Lexicon, usual: str) -> set[str] | None:
    """The languages of a list, or None for any. One that cannot be told is in the `usual`."""
    terms = {
        t.rstrip("*") for each in lexicon.terms.values() for t in each if any(map(str.isalpha, t))
    }
    if not terms:
        return None
    found: set[str] = set()
    rest = terms
    while True:
        shared = {code: rest & _function_words(code) for code in COVERED}
        most = max(map(len, shared.values()))
        if most < (max(len(terms) / 5, 3) if found else len(terms) * 0.3):
            break
        best = {code for code in COVERED if len(shared[code]) >= 0.9 * most}
        found, rest = found | best, rest.difference(*(shared[code] for code in best))
    if not found:
        detected = _detected(" ".join(sorted(terms))[:20_000])
        found = {code for code, share in detected if share >= 20}
    return found or {usual}


def _identified(corpus: Corpus) -> Languages:
    talk = corpus.turns["conversation"].to_numpy()
    given = corpus.conversations.get("language", pd.Series(index=corpus.conversations.index))
    named = {name: code_of(name) for name in given.dropna().unique()}
    codes, stray = np.array([named.get(name) for name in given], object), np.zeros(len(talk), bool)

    def read(rows: np.ndarray) -> None:
        for shard in shards.cut(corpus, rows, _SHARD_BYTES, whole=True):
            heads = corpus.texts(shard).str.head(_HEAD)
            for number, code in _recognised(heads, talk[shard], pd.isna(codes[talk[shard]])):
                codes[number] = code
            which, spoken = pd.factorize(codes[talk[shard]])
            for number, code in enumerate(spoken):
                stray[shard[which == number]] = _strays(heads.filter(which == number), code)

    read(np.arange(len(talk)))
    unknown = pd.isna(codes)
    usual = min(Counter(codes[~unknown]).items(), key=lambda c: (-c[1], c[0]), default=[ENGLISH])
    codes[unknown] = usual[0]
    read(np.flatnonzero(unknown[talk]))
    return Languages(pd.Categorical(codes.astype(str)), stray)


def _recognised(heads: pl.Series, talk: np.ndarray, asked: np.ndarray) -> Iterable[tuple[int, str]]:
    """A few exchanges settle most conversations. Where they leave a doubt, more are read.

    Each turn is cut short, so that one pasted document does not decide.
    """
    first, end = (np.searchsorted(talk, talk, side) for side in ("left", "right"))
    exchange = (np.arange(len(talk)) - first) // 2
    found: dict[int, str] = {}
    few = exchange % np.maximum((end - first) // (2 * _SAMPLED), 1) == 0
    for among, sure in ((few, 90), (exchange < 200, 0)):
        rows = np.flatnonzero(among & asked & ~np.isin(talk, list(found)))
        texts = heads.gather(rows) if sure else prose(heads.gather(rows))
        joined = pl.DataFrame({"talk": talk[rows], "text": texts}).group_by("talk")
        for number, text in joined.agg(pl.col("text").str.join(" ")).iter_rows():
            if (top := _detected(text)) and top[0][1] >= sure:
                found[number] = top[0][0]
    return found.items()


def _strays(heads: pl.Series, code: str) -> np.ndarray:
    stray, asked = np.zeros(len(heads), bool), np.arange(len(heads))
    if code == ENGLISH:
        size, plain = heads.str.len_bytes(), _PLAINLY_ENGLISH
        doubt = ~heads.str.contains_any(plain, ascii_case_insensitive=True)
        asked = (doubt & ((size >= _FEWEST) | (heads.str.len_chars() < size))).arg_true().to_numpy()
    heads = prose(heads.gather(asked))
    long = (heads.str.len_bytes() >= _FEWEST).to_numpy()
    for row, text in zip(asked[long], heads.filter(long), strict=True):
        found = dict(_detected(text))
        stray[row] = bool(found) and found.get(code, 0) < 25 and not _is_mistaken(found)
    if scripts := language(code).script.split():  # a word or two is enough to tell another script
        own = "".join(rf"\p{{{script}}}" for script in scripts)
        other = rf"[\p{{L}}--[{own}\p{{Latin}}\p{{Common}}\p{{Greek}}]]{{2}}"
        stray[asked] |= (~heads.str.contains(f"[{own}]") & heads.str.contains(other)).to_numpy()
    return stray


def _is_mistaken(found: dict[str, int]) -> bool:
    """Code, names and fragments are often taken for some small language. They seldom are one."""
    return next(iter(found)) not in (*COVERED, *_WIDESPREAD)


def _detected(text: str) -> list[tuple[str, int]]:
    """Codes and their per cent of the text, the largest first; none if it cannot be told."""
    try:
        reliable, size, found = pycld2.detect(text, isPlainText=True)
    except pycld2.error:  # it refuses control characters
        reliable, size, found = pycld2.detect(
            "".join(c if c.isprintable() else " " for c in text), isPlainText=True
        )
    shares: Counter[str] = Counter()
    for _, code, share, _ in found if reliable and size >= _FEWEST else ():
        shares["zh" if code == "ja" and not _KANA.search(text) else _plain(code)] += share
    return [(code, share) for code, share in shares.most_common() if code != "un" and share]


def _plain(code: str) -> str:
    return {"sco": ENGLISH, "iw": "he", "jw": "jv"}.get(code, code.split("-")[0])


@cache
def _codes() -> dict[str, str]:
    known = [
        (n, c) for n, c in pycld2.LANGUAGES if n in pycld2.DETECTED_LANGUAGES and "xx" not in c
    ]
    codes = {
        text.casefold(): _plain(code) for name, code in known for text in (name, code, _plain(code))
    }
    return codes | {name.casefold(): code for code in COVERED for name in language(code).names}


@cache
def _function_words(code: str) -> set[str]:
    terms: Iterable[str] = (term for each in built_in(code).terms.values() for term in each)
    return {*terms, *(fused for fused, _ in language(code).words)}
