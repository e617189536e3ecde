"""Which language each conversation is in, and which turns stray from it, by CLD2."""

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
from accom_bayes.features.tokens import prose

_HEAD = 200  # characters of a turn that are read
_SAMPLED = 3  # exchanges of a conversation that are read at first, at the least
_SHARD_BYTES = 16_000_000
_FEWEST_BYTES = 40  # of letters, below which the detector is not trusted
# The detector is not asked about a turn of an English conversation that has one of these.
_PLAINLY_ENGLISH = re.findall(
    r"[^|]+",
    "the | you| and |that|this |with |have |they |what |know|yeah|it's|n't | are |think| it |ould |"
    " to be |please|about|there|-hum|-huh",
)
_WIDESPREAD = re.findall(
    r"\w+", "ar bg bn cs da el fa fi he hi hr hu id ko no pl ro sk sr sv ta th tr uk ur vi"
)
_KANA = re.compile("[ぁ-ヿ]")  # without any, dates and addresses in Chinese pass for Japanese
_by_corpus: WeakKeyDictionary[Corpus, "Languages"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Languages:
    """Each conversation's ISO 639 code, and whether each turn is in another language than that."""

    codes: pd.Categorical  # (conversation,)
    stray: np.ndarray  # (turn,)

    @classmethod
    def of(cls, corpus: Corpus) -> "Languages":
        if corpus not in _by_corpus:
            _by_corpus[corpus] = _identified(corpus)
        return _by_corpus[corpus]

    @property
    def counts(self) -> dict[str, int]:
        """Conversations by language, the commonest first."""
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
    names = language(code).names or [n.title() for n, c in pycld2.LANGUAGES if _iso_code(c) == code]
    return names[0] if names else code


def _identified(corpus: Corpus) -> Languages:
    """A conversation's language is that of its column `language`, else detected, else the usual."""
    conversation = corpus.turns["conversation"].to_numpy()
    given = corpus.conversations.get("language", pd.Series(index=corpus.conversations.index))
    named = {name: code_of(name) for name in given.dropna().unique()}
    codes = np.array([named.get(name) for name in given], object)
    stray = np.zeros(len(conversation), bool)

    def read(rows: np.ndarray) -> None:
        for shard in shards.cut(corpus, rows, _SHARD_BYTES, whole=True):
            heads = corpus.texts(shard).str.head(_HEAD)
            asked = pd.isna(codes[conversation[shard]])
            for number, code in _recognised(heads, conversation[shard], asked):
                codes[number] = code
            which, spoken = pd.factorize(codes[conversation[shard]])
            for number, code in enumerate(spoken):
                stray[shard[which == number]] = _strays(heads.filter(which == number), code)

    read(np.arange(len(conversation)))
    unknown = pd.isna(codes)
    usual = min(Counter(codes[~unknown]).items(), key=lambda c: (-c[1], c[0]), default=[ENGLISH])
    codes[unknown] = usual[0]
    read(np.flatnonzero(unknown[conversation]))
    return Languages(pd.Categorical(codes.astype(str)), stray)


def _recognised(
    heads: pl.Series, conversation: np.ndarray, asked: np.ndarray
) -> Iterable[tuple[int, str]]:
    """(conversation, code) for those whose language can be told. The arguments are (turn,).

    `heads` are the turns' openings, so that one pasted document does not decide. Only turns that
    are `asked` about are read: first a few exchanges, and where those leave a doubt, up to 200.
    """
    first, end = (np.searchsorted(conversation, conversation, side) for side in ("left", "right"))
    exchange = (np.arange(len(conversation)) - first) // 2
    codes: dict[int, str] = {}
    sampled = exchange % np.maximum((end - first) // (2 * _SAMPLED), 1) == 0
    for read, least_share in ((sampled, 90), (exchange < 200, 0)):
        rows = np.flatnonzero(read & asked & ~np.isin(conversation, list(codes)))
        texts = heads.gather(rows) if least_share else prose(heads.gather(rows))
        joined = pl.DataFrame({"number": conversation[rows], "text": texts}).group_by("number")
        for number, text in joined.agg(pl.col("text").str.join(" ")).iter_rows():
            if (top := detected(text)) and top[0][1] >= least_share:
                codes[number] = top[0][0]
    return codes.items()


def _strays(heads: pl.Series, code: str) -> np.ndarray:
    """(turn,) whether each of these openings is in another language than `code`."""
    stray, asked = np.zeros(len(heads), bool), np.arange(len(heads))
    if code == ENGLISH:
        size, plain = heads.str.len_bytes(), _PLAINLY_ENGLISH
        doubt = ~heads.str.contains_any(plain, ascii_case_insensitive=True)
        long_or_not_ascii = (size >= _FEWEST_BYTES) | (heads.str.len_chars() < size)
        asked = (doubt & long_or_not_ascii).arg_true().to_numpy()
    heads = prose(heads.gather(asked))
    long = (heads.str.len_bytes() >= _FEWEST_BYTES).to_numpy()
    for row, text in zip(asked[long], heads.filter(long), strict=True):
        shares = dict(detected(text))
        stray[row] = bool(shares) and shares.get(code, 0) < 25 and not _is_mistaken(shares)
    if scripts := language(code).script.split():  # a word or two is enough to tell another script
        own = "".join(rf"\p{{{script}}}" for script in scripts)
        other = rf"[\p{{L}}--[{own}\p{{Latin}}\p{{Common}}\p{{Greek}}]]{{2}}"
        stray[asked] |= (~heads.str.contains(f"[{own}]") & heads.str.contains(other)).to_numpy()
    return stray


def _is_mistaken(shares: dict[str, int]) -> bool:
    """Code, names and fragments are often taken for some small language. They seldom are one."""
    return next(iter(shares)) not in (*COVERED, *_WIDESPREAD)


def detected(text: str) -> list[tuple[str, int]]:
    """Codes and their per cent of the text, the largest first; none if it cannot be told."""
    try:
        reliable, size, candidates = pycld2.detect(text, isPlainText=True)
    except pycld2.error:  # it refuses control characters
        reliable, size, candidates = pycld2.detect(
            "".join(c if c.isprintable() else " " for c in text), isPlainText=True
        )
    shares: Counter[str] = Counter()
    for _, code, share, _ in candidates if reliable and size >= _FEWEST_BYTES else ():
        shares["zh" if code == "ja" and not _KANA.search(text) else _iso_code(code)] += share
    return [(code, share) for code, share in shares.most_common() if code != "un" and share]


def _iso_code(code: str) -> str:
    return {"sco": ENGLISH, "iw": "he", "jw": "jv"}.get(code, code.split("-")[0])


@cache
def _codes() -> dict[str, str]:
    known = [
        (n, c) for n, c in pycld2.LANGUAGES if n in pycld2.DETECTED_LANGUAGES and "xx" not in c
    ]
    codes = {
        text.casefold(): _iso_code(code)
        for name, code in known
        for text in (name, code, _iso_code(code))
    }
    return codes | {name.casefold(): code for code in COVERED for name in language(code).names}
