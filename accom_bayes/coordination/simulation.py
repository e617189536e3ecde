"""Forum-like corpora in which the truth is known."""

import numpy as np
import pandas as pd
from pydantic import Field

from accom_bayes.coordination.exchanges import Messages
from accom_bayes.errors import InputError
from accom_bayes.plan import Checked

# A word that is in this dimension of the built-in list and no other, and its rate a word.
MARKERS = {
    "article": ("the", 0.07),
    "certainty": ("definitely", 0.015),
    "conjunction": ("because", 0.05),
    "discrepancy": ("should", 0.02),
    "exclusive": ("excluding", 0.025),
    "inclusive": ("together", 0.04),
    "indefinite": ("it", 0.06),
    "negation": ("not", 0.02),
    "preposition": ("of", 0.1),
    "quantifier": ("many", 0.025),
    "tentative": ("perhaps", 0.025),
    "i": ("I", 0.045),
    "we": ("we", 0.01),
    "you": ("you", 0.025),
}
# In no dimension, and English enough that no thread is left out as foreign.
_FILLER = ["is", "have", "what", "think", "garden", "seed", "soil", "water", "plant", "grow"]


class Forum(Checked):
    """What a simulated forum is like. The defaults are pure noise."""

    people: int = 60
    moderators: int = Field(default=8, ge=1)  # the first so many of the people
    dyads: int = Field(default=150, ge=1)
    threads: float = Field(default=8, ge=1)  # a dyad's, on average
    thread_length: float = Field(default=6, ge=2)
    moderated: float = Field(default=0.7, ge=0, le=1)  # the chance that a dyad has a moderator
    member_accommodation: float = Field(default=0, ge=0, le=1)  # share of words from the prompt
    moderator_accommodation: float = Field(default=0, ge=0, le=1)
    topic: float = Field(default=0, ge=0)  # sd of the log rates that a thread shares
    homophily: float = Field(default=0, ge=0)  # sd of the log rates that a dyad shares
    length_coupling: float = Field(default=0, gt=-1, lt=1)  # of a prompt's and reply's log lengths
    words: float = Field(default=25, ge=1)  # in a member's median message
    moderator_words: float | None = Field(default=None, ge=1)  # by default, the same
    categories: tuple[str, ...] = tuple(MARKERS)

    def messages(self, seed: int) -> Messages:
        """The forum as arrays, which is all that the estimators need."""
        if self.moderators >= self.people or set(self.categories) - set(MARKERS):
            raise InputError(f"A forum needs a member, and categories among {', '.join(MARKERS)}.")
        rng = np.random.default_rng(seed)
        ends = self._dyads(rng)
        dyad = np.repeat(np.arange(len(ends)), rng.geometric(1 / self.threads, len(ends)))
        sizes = 1 + rng.geometric(1 / (self.thread_length - 1), len(dyad))
        thread = np.repeat(np.arange(len(dyad)), sizes)
        depth = np.arange(len(thread)) - (np.cumsum(sizes) - sizes)[thread]
        person = ends[dyad[thread], (depth + rng.integers(2, size=len(dyad))[thread]) % 2]

        shape = len(self.categories)
        style = np.log([MARKERS[name][1] for name in self.categories])
        style = style + rng.normal(0, 0.3, (self.people, shape))[person]
        style += rng.normal(0, self.homophily, (len(ends), shape))[dyad[thread]]
        style += rng.normal(0, self.topic, (len(dyad), shape))[thread]
        own_rates = np.exp(style)
        own_rates /= np.maximum(own_rates.sum(axis=1, keepdims=True), 1)
        moderator = person < self.moderators
        share = np.where(moderator, self.moderator_accommodation, self.member_accommodation)

        length = rng.normal(size=len(thread))
        steps = [np.flatnonzero(depth == step) for step in range(1, sizes.max())]
        fresh = np.sqrt(1 - self.length_coupling**2)
        for rows in steps:
            length[rows] = self.length_coupling * length[rows - 1] + fresh * length[rows]
        median = np.where(moderator, self.moderator_words or self.words, self.words)
        tokens = np.ceil(median * np.exp(0.8 * length)).astype(int)

        rates = _written(own_rates, tokens, rng)
        for rows in steps:
            taken = share[rows, None]
            expected = (1 - taken) * own_rates[rows] + taken * rates[rows - 1]
            rates[rows] = _written(expected, tokens[rows], rng)
        parent = np.where(depth > 0, np.arange(len(thread)) - 1, -1)
        return Messages(person, parent, tokens, rates, rates > 0, self.categories)

    def _dyads(self, rng: np.random.Generator) -> np.ndarray:
        """(dyad, 2) people, with no dyad twice."""
        tries = 20 * self.dyads
        staff = rng.random(tries) < self.moderated
        first = rng.integers(np.where(staff, self.moderators, self.people))
        second = rng.integers(np.where(staff, self.moderators, 0), self.people)
        ends = pd.DataFrame(np.sort(np.c_[first, second][first != second])).drop_duplicates()
        if len(ends) < self.dyads:
            raise InputError(f"{self.people} people are too few for {self.dyads} dyads.")
        return ends.to_numpy()[: self.dyads]


def _written(expected: np.ndarray, tokens: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The (message, category) rates of so many words, each drawn with the `expected` chances."""
    filler = np.maximum(1 - expected.sum(axis=1), 0)
    return rng.multinomial(tokens, np.column_stack([expected, filler]))[:, :-1] / tokens[:, None]


def simulate_forum(seed: int = 0, **settings: object) -> pd.DataFrame:
    """A table of threaded messages that `accom_bayes.read` accepts; `settings` are `Forum`'s.

    Its `role` column says `moderator` or `member`.
    """
    forum = Forum().but(**settings)
    messages = forum.messages(seed)
    rng = np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])
    words = np.array([MARKERS[name][0] for name in forum.categories])
    texts = []
    for rates, tokens in zip(messages.rates, messages.tokens, strict=True):
        markers = np.repeat(words, np.rint(rates * tokens).astype(int))
        filler = rng.choice(_FILLER, tokens - len(markers))
        texts.append(" ".join(rng.permutation([*markers, *filler])))
    return pd.DataFrame(
        {
            "conversation": np.cumsum(messages.parent < 0),
            "id": [f"m{row}" for row in range(len(texts))],
            "reply_to": [f"m{row}" if row >= 0 else None for row in messages.parent],
            "speaker": [f"person{code}" for code in messages.person],
            "role": np.where(messages.person < forum.moderators, "moderator", "member"),
            "text": texts,
        }
    )
