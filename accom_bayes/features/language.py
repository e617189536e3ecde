"""Telling which conversations are in a language that the lexicon does not cover.

An English list still finds "a", "no" and "me" in Spanish, and two speakers who share a language
then look alike. The marker words here are model-written.
"""

import numpy as np
import pandas as pd

from accom_bayes.features.protocol import Arrays
from accom_bayes.features.tokens import Words

_ENGLISH = """
the and you that it with this have what are not but your they can would how about there from be
will it's i'm don't that's its im dont thats yes yeah please thanks she his him which when were
been has does did why who if our their them just like know think of is to for my
"""
# Frequent in Spanish, Portuguese, French, Italian, German, Dutch, the Nordic languages, Polish,
# Czech, Romanian, Hungarian, Finnish, Turkish, Indonesian, Tagalog, Swahili or Vietnamese, and
# rare in English.
_FOREIGN = """
de la el que en los las del un una por para es lo como pero más muy está qué hola gracias se não
uma você da em é são mais le les des et est une je vous pas pour dans qui du sur avec ce c'est
il che di è della sono gli anche der das und ist nicht ich sie ein eine zu mit von auf für het een
ik niet zijn voor dat och att det är jag inte som på og ikke jeg til się nie jest że czy na jak
jsem și în este sunt az hogy nem egy ja että ei ovat bir bu için ile ve değil yang dan untuk
dengan ini itu tidak saya ang mga ng ako kwa katika và của là không tôi bạn có một các được với
này để những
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
_MARKER_RATE = 0.27  # the share of markers among the words of English prose


def evidence(words: Words, markers: np.ndarray, matched: np.ndarray) -> Arrays:
    """Counts for each text, from its words' marker groups and where the lexicon matched."""
    group = markers[matched]
    return {
        "words": np.diff(words.edges),
        "english": words.count(np.flatnonzero(markers == ENGLISH)),
        "foreign": words.count(np.flatnonzero(markers == FOREIGN))
        + np.round(_MARKER_RATE * words.other_script),
        "matched": words.count(matched),
        "own": words.count(matched[np.flatnonzero((group != ENGLISH) & (group != SHARED))]),
    }


def foreign_conversations(counts: Arrays, turns: pd.DataFrame, narrow: bool) -> np.ndarray:
    """A mask of the conversations to leave out.

    `narrow` says that the lexicon is not a list of English function words, so that low coverage
    may be by design.
    """
    conversation, partner = turns["conversation"].to_numpy(), turns["partner"].to_numpy()

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(conversation, values)

    words, english, foreign = counts["words"], counts["english"], counts["foreign"]
    abroad = (foreign > english) & (foreign >= 0.1 * words)
    # One pasted document does not decide it: a third of the turns must be foreign as well.
    marked = (2 * total(abroad) >= total(~abroad & (english > 0))) & (total(foreign * abroad) >= 5)
    # Translation is half English by words, but hardly a reply is English on both sides.
    reply = partner >= 0
    translation = 5 * total(reply & ~abroad & ~abroad[partner]) < total(reply)
    marked &= total(foreign) > total(english) * np.where(translation, 1 / 3, 1)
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
