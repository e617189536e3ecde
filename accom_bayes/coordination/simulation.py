"""Forum-like corpora in which the truth is known."""

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import expit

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
    member_accommodation: float = 0  # log odds that a category gains when the prompt has it
    moderator_accommodation: float = 0
    personal_sd: float = Field(default=0, ge=0)  # of that, between people
    idle_people: float = Field(default=0, ge=0, le=1)  # the share who follow no one
    idle_dyads: float = Field(default=0, ge=0, le=1)  # the share in which neither follows
    contrary_people: float = Field(default=0, ge=0, le=1)  # the share who diverge instead
    homophily: float = Field(default=0, ge=0)  # sd of the log rates that a dyad shares
    length_coupling: float = Field(default=0, gt=-1, lt=1)  # of a prompt's and reply's log lengths
    words: float = Field(default=14, ge=1)  # in the median message, besides one a category
    categories: tuple[str, ...] = tuple(MARKERS)

    def messages(self, seed: int) -> Messages:
        """The forum as arrays, which is all that the estimators need."""
        return self.with_truth(seed)[0]

    def with_truth(self, seed: int) -> tuple[Messages, np.ndarray]:
        """Also the log odds with which each message follows its prompt."""
        if self.moderators >= self.people or set(self.categories) - set(MARKERS):
            raise InputError(f"A forum needs a member, and categories among {', '.join(MARKERS)}.")
        rng = np.random.default_rng(seed)
        ends = self._couples(rng)
        dyad = np.repeat(np.arange(len(ends)), rng.geometric(1 / self.threads, len(ends)))
        sizes = 1 + rng.geometric(1 / (self.thread_length - 1), len(dyad))
        thread = np.repeat(np.arange(len(dyad)), sizes)
        depth = np.arange(len(thread)) - (np.cumsum(sizes) - sizes)[thread]
        person = ends[dyad[thread], (depth + rng.integers(2, size=len(dyad))[thread]) % 2]

        shape = len(self.categories)
        style = np.log([MARKERS[name][1] for name in self.categories])
        style = style + rng.normal(0, 0.3, (self.people, shape))[person]
        style += rng.normal(0, self.homophily, (len(ends), shape))[dyad[thread]]
        follows = np.full(self.people, float(self.member_accommodation))
        follows[: self.moderators] = self.moderator_accommodation
        follows += rng.normal(0, self.personal_sd, self.people)
        chance = np.random.default_rng([seed, 2]).random
        follows *= chance(self.people) >= self.idle_people
        follows *= np.where(chance(self.people) < self.contrary_people, -1, 1)
        follows = follows[person] * (chance(len(ends)) >= self.idle_dyads)[dyad[thread]]

        length = rng.normal(size=len(thread))
        steps = [np.flatnonzero(depth == step) for step in range(1, sizes.max())]
        fresh = np.sqrt(1 - self.length_coupling**2)
        for rows in steps:
            length[rows] = self.length_coupling * length[rows - 1] + fresh * length[rows]
        tokens = np.ceil(self.words * np.exp(0.8 * length)).astype(int)

        expected = np.exp(style) * tokens[:, None]
        odds = expected + np.log(-np.expm1(-expected))  # logit of "at least one such word"
        luck = rng.random(odds.shape)
        present = luck < expit(odds)
        for rows in steps:
            lift = follows[rows, None] * (present[rows - 1] - 0.5)
            present[rows] = luck[rows] < expit(odds[rows] + lift)
        parent = np.where(depth > 0, np.arange(len(thread)) - 1, -1)
        return Messages(person, parent, tokens, present, self.categories), follows

    def _couples(self, rng: np.random.Generator) -> np.ndarray:
        tries = 20 * self.dyads
        staff = rng.random(tries) < self.moderated
        first = rng.integers(np.where(staff, self.moderators, self.people))
        second = rng.integers(np.where(staff, self.moderators, 0), self.people)
        ends = pd.DataFrame(np.sort(np.c_[first, second][first != second])).drop_duplicates()
        if len(ends) < self.dyads:
            raise InputError(f"{self.people} people are too few for {self.dyads} dyads.")
        return ends.to_numpy()[: self.dyads]


def simulate_forum(seed: int = 0, **settings: object) -> pd.DataFrame:
    """A table of threaded messages that `accom_bayes.read` accepts; `settings` are `Forum`'s.

    Its `role` column says `moderator` or `member`.
    """
    forum = Forum().but(**settings)
    messages = forum.messages(seed)
    rng = np.random.default_rng([seed, 1])
    words = np.array([MARKERS[name][0] for name in forum.categories])
    texts = []
    for present, tokens in zip(messages.present, messages.tokens, strict=True):
        # Markers replace filler, so that a message's length does not depend on what it has.
        filler = rng.choice(_FILLER, tokens + len(words) - present.sum())
        texts.append(" ".join(rng.permutation([*words[present], *filler])))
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
