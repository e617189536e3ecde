"""What is so in a world, in the terms by which findings are judged."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Following:
    """The shares of a side's words that it takes from its partner, on average over its replies."""

    last_turn: float = 0.0
    history: float = 0.0  # from all that the partner has said so far
    forms: bool = False  # it also chooses between equivalent forms as the partner has

    @property
    def at_all(self) -> bool:
        return self.total > 0 or self.forms

    @property
    def total(self) -> float:
        return self.last_turn + self.history


@dataclass(frozen=True)
class Truth:
    sides: dict[str, Following]  # by direction
    shared_style: bool = False  # partners have something in common throughout
    moving_topic: bool = False  # something that changes from turn to turn moves both
    new_subject: bool = False  # one comes up for both, at a turn that differs between chats
    copying: bool = False  # runs of words are quoted or pasted
    diverging: bool = False  # a side avoids what its partner does, or takes the other part
    own_persistence: bool = False  # a speaker's neighbouring turns resemble each other
    likeness_rises: bool = False  # over some of the turns, at given lengths
    likeness_falls: bool = False
    humped: bool = False  # following rises and then falls
    terse: bool = False  # a side's turns are shorter than in the other groups
    dependence: dict[str, int] = field(default_factory=dict)  # by column: its sign with following
    groups: dict[str, "Truth"] = field(default_factory=dict)  # by label, where they are compared

    @property
    def anyone_follows(self) -> bool:
        return any(side.at_all for side in self.sides.values())

    @property
    def common_cause(self) -> bool:
        """Whether something makes partners alike without either's following."""
        return self.shared_style or self.moving_topic

    @property
    def alike(self) -> bool:
        return self.anyone_follows or self.common_cause or self.copying

    def partner_of(self, direction: str) -> Following:
        """The other side of two."""
        (other,) = (side for name, side in self.sides.items() if name != direction)
        return other
