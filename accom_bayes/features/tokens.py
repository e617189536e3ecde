"""Cutting texts into words, many texts at a time."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from accom_bayes.errors import InputError

TOKENISERS = ("default", "paper")
COPIED_WORDS = 5

# A fence that is never closed runs to the end, as when a reply is cut off.
_CODE = r"(?s)```.*?(?:```|\z)"
_TILDE_CODE = r"(?ms)^~~~\w*$.*?^~~~$"
_URL = r"(?:https?://|www\.)\S+"
_APOSTROPHES = r"[’‘ʼ´′＇]"
_WIDE_PUNCTUATION = r"[[^\p{L}\p{M}\p{N}\x00-\x7f]\ufe0f\u20e3]"
_SPACE, _DOT = b" ."
_SPACED = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte in b"'-_.`" else _SPACE for byte in range(256)
).replace(b"`", b"'")


@dataclass(frozen=True)
class Words:
    """Lower-case words of several texts, end to end.

    Punctuation leaves empty pieces, and each text ends in one, so no phrase runs across either.
    """

    pieces: pl.Series
    real: np.ndarray  # which pieces are words
    starts: np.ndarray  # each text's first piece
    other_script: np.ndarray  # each text's letters outside the Latin alphabet

    def count(self, mask: np.ndarray) -> np.ndarray:
        """How many of each text's pieces are marked."""
        return np.add.reduceat(mask, self.starts, dtype=np.int32)

    def text_of(self, positions: np.ndarray) -> np.ndarray:
        """The text that each of these pieces, given in order, belongs to."""
        edges = np.searchsorted(positions, self.starts)
        return np.repeat(np.arange(len(edges)), np.diff(edges, append=len(positions)))


def check_tokeniser(tokeniser: str) -> str:
    if tokeniser not in TOKENISERS:
        raise InputError(f"Unknown tokeniser {tokeniser!r}. Use {' or '.join(TOKENISERS)}.")
    return tokeniser


def prose(texts: pl.Series) -> pl.Series:
    """Texts without fenced code and URLs, which are not the speaker's words."""
    for pattern in (_CODE, _TILDE_CODE, _URL):
        texts = texts.str.replace_all(pattern, "\n\n")
    return texts


def tokenise(texts: pl.Series, tokeniser: str = "default") -> Words:
    texts = texts.str.to_lowercase()
    if tokeniser == "paper":
        texts = texts.str.replace_all(r"[^\p{L}\p{M}\p{N}\s]+", "").str.replace_all(r"\s+", " ")
    else:
        texts = _narrowed(prose(texts))
    array = (texts + "  ").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    edges = np.frombuffer(array.buffers()[1], np.int64, len(texts) + 1)
    # A regular expression would find the same words, at a third of the speed.
    data = np.frombuffer(bytearray(array.buffers()[2]).translate(_SPACED), np.uint8)
    _loosen(data)
    spaced = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(edges), pa.py_buffer(data))
    lists = pl.Series(spaced).str.split(" ")
    sizes = lists.list.len().to_numpy().astype(np.int64)
    pieces = lists.explode()
    # In UTF-8, these bytes begin the letters from Greek onwards.
    other_script = np.diff(np.searchsorted(np.flatnonzero(data >= 0xCE), edges))
    return Words(pieces, (pieces != "").to_numpy(), np.cumsum(sizes) - sizes, other_script)


def _narrowed(texts: pl.Series) -> pl.Series:
    """Leave letters as the only characters outside ASCII."""
    wide = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if wide.is_empty():
        return texts
    mended = texts.gather(wide).str.replace_all(_APOSTROPHES, "'")
    mended = mended.str.replace_all(r"[\xa0\u202f]", " ").str.replace_all(_WIDE_PUNCTUATION, "  ")
    if mended.str.contains(r"[\u0300-\u036f]").any():
        mended = mended.str.normalize("NFC")
    return texts.clone().scatter(wide, mended)


def _loosen(data: np.ndarray) -> None:
    """Blank the marks that do not join two letters. A dot joins only single letters, as in i.e."""

    def letter(at: np.ndarray) -> np.ndarray:
        byte = data[at % len(data)]  # the texts end in spaces, so wrapping round is safe
        return (byte >= ord("0")) & (byte != ord("_"))

    marks = np.flatnonzero(((data > _SPACE) & (data < ord("0"))) | (data == ord("_")))
    joins = letter(marks - 1) & letter(marks + 1)
    joins &= (data[marks] != _DOT) | ~(letter(marks - 2) | letter(marks + 2))
    data[marks[~joins]] = _SPACE


def copied(words: Words, prompts: Words) -> np.ndarray:
    """Which pieces lie in a run of `COPIED_WORDS` words that the text's own prompt also has."""
    positions = np.flatnonzero(words.real)
    firsts, runs = _runs(words)
    found = firsts[runs.is_in(_runs(prompts)[1].implode()).to_numpy()]
    mask = np.zeros(len(words.real), bool)
    for offset in range(COPIED_WORDS):
        mask[positions[found + offset]] = True
    return mask


def _runs(words: Words) -> tuple[np.ndarray, pl.Series]:
    """The word that each run starts at, and the run's hash, salted with the number of its text."""
    positions = np.flatnonzero(words.real)
    hashes = words.pieces.hash().to_numpy()[positions]
    text = words.text_of(positions)
    ends = text[COPIED_WORDS - 1 :]
    firsts = np.flatnonzero(text[: len(ends)] == ends)
    runs = text[firsts].astype(np.uint64)
    for offset in range(COPIED_WORDS):
        runs = runs * np.uint64(0x9E3779B97F4A7C15) + hashes[firsts + offset]
    return firsts, pl.Series(runs)
