"""A world: one level of each factor, and the truth that follows from them."""

from dataclasses import dataclass, replace

import numpy as np

SIDES = ("user", "model")
SHARES = (0.0, 0.05, 0.1, 0.2)
NUISANCES = (
    *("quoting", "pasting", "script", "greetings", "other_language", "register", "lengthening"),
    *("echoing", "house_style", "late_start"),
)
_NUISANCE_CHANCE = 0.12
_IDLE_CHANCE = 0.15  # that no one follows, whatever was drawn: several kinds can be false only then
_SOURCES = {
    "equal": ("switchboard", "persuasion", "interviews"),
    "short user": ("wildchat",),
    "short model": ("wildchat",),
}
# What differs in the second of two arms.
CHANGES = ("nothing", "last turn", "history", "user follows", "terser", "wordier", "longer prompts")


@dataclass(frozen=True)
class World:
    """
    Attributes
    ----------
    corpus : `spliced`, where the two sides come from different conversations; `one writer`, whose
        text is cut into alternating pieces; or `shuffled`, a real pair's turns in random order.
    lengths : `equal`, `short user` or `short model`.
    user, model : the share of that side's words that are replaced by the partner's.
    reach : whether those come from the partner's `last turn`, or from the whole `history`.
    course : the shares are `constant`, `rising` from 0, or `humped`.
    people : `strangers`; `repeated` pairs with habits of their own; or `one pair`.
    quoting : 30% of the model's replies begin by quoting the user.
    pasting : 15% of the user's turns paste 40 words of the reply before last.
    script : every conversation has the same subject at each turn, which the model reads out.
    greetings : the first and last two exchanges are strangers' greetings and farewells.
    other_language : 3% of the conversations are Chinese strangers'.
    register : the model contracts or spells out, as the user has.
    echoing : every reply of the model's opens with the user's first 12 words.
    house_style : half of the chats are formal. The model obeys that, and so do half of the users.
    late_start : the task comes after up to 8 turns of small talk.
    lengthening : turns grow longer as a conversation goes on.
    varied : each conversation's shares are multiplied by its `strength`, from 0 to 2.
    change : what differs in arm B, where two are compared.
    """

    corpus: str = "spliced"
    source: str = "wildchat"
    lengths: str = "short user"
    conversations: int = 500
    user: float = 0.0
    model: float = 0.0
    reach: str = "last turn"
    course: str = "constant"
    people: str = "strangers"
    quoting: bool = False
    pasting: bool = False
    script: bool = False
    greetings: bool = False
    other_language: bool = False
    register: bool = False
    echoing: bool = False
    house_style: bool = False
    late_start: bool = False
    lengthening: bool = False
    varied: bool = False
    change: str = "nothing"

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "World":
        """Every factor at random, and independently of the others where both can apply."""

        def one[T](levels: tuple[T, ...], *weights: float) -> T:
            return levels[rng.choice(len(levels), p=weights or None)]

        corpus = one(("spliced", "one writer", "shuffled"), 0.6, 0.25, 0.15)
        lengths = one(tuple(_SOURCES))
        world = cls(
            corpus=corpus,
            source="wildchat" if corpus == "one writer" else one(_SOURCES[lengths]),
            lengths=lengths,
            conversations=one((40, 150, 500), 0.25, 0.35, 0.4),
            user=one(SHARES, 0.5, 0.1, 0.2, 0.2),
            model=one(SHARES, 0.5, 0.1, 0.2, 0.2),
            reach=one(("last turn", "history"), 0.7, 0.3),
            course=one(("constant", "rising", "humped"), 0.6, 0.2, 0.2),
            people=one(("strangers", "repeated", "one pair"), 0.78, 0.15, 0.07),
            varied=one((False, True), 0.7, 0.3),
            change=one(CHANGES),
            **{name: bool(rng.random() < _NUISANCE_CHANCE) for name in NUISANCES},
        )
        if rng.random() < _IDLE_CHANCE:
            world = replace(world, user=0.0, model=0.0)
        if world.people == "one pair":  # whose one long chat is 40 short ones, end to end
            return replace(
                world, conversations=40, other_language=False, varied=False, script=False
            )
        return world

    def with_one_follower(self, rng: np.random.Generator) -> "World":
        """The world in which power is promised. Its text, lengths and nuisances stay as drawn."""
        return replace(
            self,
            **dict(zip(SIDES, rng.permutation([0.1, 0.0]).tolist(), strict=True)),
            source="persuasion" if self.source == "interviews" else self.source,  # which has more
            conversations=500,
            reach="last turn",
            course="constant",
            people="strangers" if self.people == "one pair" else self.people,
        )

    def as_used_by(self, command: str) -> "World":
        """With the factors that cannot apply to that command's worlds at their first levels."""
        if command in ("meetings", "roles"):
            kept = ("source", "lengths", "conversations", "model")
            return World(**{name: getattr(self, name) for name in kept})
        if not command.startswith(("fit by arm", "compare", "release check", "experiment")):
            return replace(self, change="nothing")
        return replace(self, people="strangers") if self.people == "one pair" else self
