"""Telling which conversations are in a language that the lexicon does not cover.

An English list still finds "a", "no" and "me" in Spanish, and two speakers who share a language
then look alike. The marker words here are model-written.
"""

import numpy as np

from accom_bayes.features.protocol import Arrays
from accom_bayes.features.tokens import Words

_ENGLISH = """
the and you that it with this have what are not but your they can would how about there from be
will it's i'm don't that's its im dont thats yes yeah please thanks she his him which when were
been has does did why who if our their them just like know think of is to for my
"""
# Frequent in Spanish, Portuguese, French, Italian, German, Dutch, the Nordic languages, Polish,
# Czech, Romanian, Hungarian, Finnish, Turkish, Indonesian, Tagalog or Swahili, and rare in English.
_FOREIGN = """
de la el que en los las del un una por para es lo como pero más muy está qué hola gracias se não
uma você os da em é são mais le les des et est une je vous pas pour dans qui du sur avec ce c'est
il che di è della sono gli anche der das und ist nicht ich sie ein eine zu mit von auf für het een
ik niet zijn voor dat och att det är jag inte som på og ikke jeg til się nie jest że czy na jak
jsem și în este sunt az hogy nem egy ja että ei ovat bir bu için ile ve değil yang dan untuk
dengan ini itu tidak saya ang mga ng ako kwa katika và của là không
"""
# English words that are also frequent elsewhere, so that matching them proves nothing.
_SHARED = "a an as at by he her i im in me mine no on or per so us via we ya also"

ENGLISH, FOREIGN, SHARED = 1, 2, 3
MARKERS = {
    word: group
    for group, words in ((ENGLISH, _ENGLISH), (FOREIGN, _FOREIGN), (SHARED, _SHARED))
    for word in words.split()
}
_COVERED, _NARROWLY_COVERED, _HARDLY = 0.10, 0.005, 0.02


def evidence(words: Words, markers: np.ndarray, matched: np.ndarray) -> Arrays:
    """Counts for each text, from its words' marker groups and where the lexicon matched."""
    group = markers[matched]
    return {
        "words": np.diff(words.edges),
        "english": words.count(np.flatnonzero(markers == ENGLISH)),
        # Chinese and Japanese have no spaces, so other scripts count by their letters.
        "foreign": words.count(np.flatnonzero(markers == FOREIGN)) + words.other_script // 4,
        "matched": words.count(matched),
        "own": words.count(matched[np.flatnonzero((group != ENGLISH) & (group != SHARED))]),
    }


def foreign_conversations(counts: Arrays, conversation: np.ndarray, narrow: bool) -> np.ndarray:
    """A mask of the conversations to leave out.

    `narrow` says that the lexicon is not a list of English function words, so that low coverage
    may be by design.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(conversation, values)

    words, english, foreign = counts["words"], counts["english"], counts["foreign"]
    abroad = (foreign > english) & (foreign >= 0.1 * words)
    # By turns, not words: a user who writes Russian may get long answers in English.
    marked = (2 * total(abroad) >= total(~abroad & (english > 0))) & (total(foreign * abroad) >= 5)
    unknown = hardly_covered({name: total(counts[name]) for name in counts if name != "values"})
    unknown &= (total(words) >= 100) & (3 * total(english > 0) < total(words > 0))
    own, spoken = total(counts["own"] * abroad), total(words * abroad)
    marked &= own < _COVERED * spoken
    if narrow and marked.mean() > 0.5 and own.sum() >= _NARROWLY_COVERED * spoken.sum():
        return np.zeros_like(marked)
    return marked | unknown


def hardly_covered(totals: Arrays) -> np.ndarray:
    """Neither English nor the lexicon's language, whatever else it may be."""
    words = totals["words"]
    telling = np.maximum(totals["english"], totals["own"])
    return (telling < _HARDLY * words) & (totals["matched"] < _COVERED * words)
