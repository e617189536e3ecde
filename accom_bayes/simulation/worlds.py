"""The worlds that can be simulated, and the truth in each."""

from dataclasses import dataclass, replace

from accom_bayes.errors import InputError

SIDES = ("user", "model")
ROLES = ("leader", "designer", "engineer", "analyst")
ACTS = ("echo", "question", "remark")


@dataclass(frozen=True)
class World:
    """How two speakers choose their words. Styles are sds of log odds by category.

    `user` and `model` are the shares of a side's words that are drawn with the rates of the
    partner's last turn in place of the speaker's own.
    """

    user: float = 0.0
    model: float = 0.0
    growing: bool = False  # the shares rise from 0 at the first turn to their value at the last
    style: float = 0.5  # a speaker's own, fixed
    shared: float = 0.0  # one for both speakers, fixed
    wander: float = 0.0  # a speaker's own, changing slowly
    lasting: float = 0.8  # its correlation from one of their turns to the next
    trend: float = 0.0  # one for both speakers, changing steadily from start to end
    topic: float = 0.0  # one for both speakers, changing from turn to turn
    persistence: float = 0.9  # the topic's correlation from one turn to the next
    led: bool = False  # the topic changes at the user's turns alone
    drift: float = 0.0  # everyone's, changing with position
    tasks: float = 0.0  # one for each of two tasks
    mirror: float = 0.0  # each exchange is about one speaker, who says I while the other says you
    farewell: float = 0.0  # everyone's, in a conversation's last two turns
    script: bool = False  # the user reads questions, in shuffled sections
    quoting: float = 0.0  # share of the model's replies that begin by quoting the user
    spread: float = 0.8  # sd of a turn's log length
    coupling: float = 0.0  # correlation of a reply's log length with its partner's
    longer: float = 1.0  # the model's turns over the user's, in length
    leaving: float = 0.0  # chance that a conversation ends after an exchange
    unlike_leave: bool = False  # that chance is higher where the exchange's two turns are unlike
    heavy: float = 0.0  # share of conversations held by a few users
    heavy_users: int = 5
    dyads: int = 0  # so many pairs hold all the conversations
    habit: float = 0.0  # one for both speakers, in all of a user's conversations
    uneven: float = 0.0  # sd of a conversation's log length, whose median is a tenth of the most
    roles: int = 2  # with more it is a meeting, and `model` is the second's share of the first
    aged: float = 0.0  # one for both speakers, that goes with the conversation's column `age`
    acts: float = 0.0  # a turn's own, that goes with its column `act`, as its length does
    moderator: str = ""  # the shares are 0 below the median `age`, or where `act` is not `echo`
    half_life: float = 0.0  # in turns: the shares, and `adopts`, reach back and fade at this rate
    shift: float = 0.0  # how far the user moves to the partner's running mean, by the last turn
    generic: float = 0.0  # turns over which every style but the side's comes through
    sides: float = 0.0  # one for all models, fixed
    converges: float = 0.0  # how far the user moves to that, by the last turn or `months`
    months: int = 0  # the column `date` spans these, and the user's style wanders by the month
    varies: bool = False  # each conversation's shares are times its column `strength`, from 0 to 2
    talkative: float = 0.0  # sd of the log of a conversation's usual length of turn
    rare: float = 0.0  # chance of each rare word at every word, which varies as the style does
    adopts: float = 1.0  # that chance is so many times higher for a user who has heard the word


_UNEQUAL = World(longer=100 / 15)
_TOPIC = replace(_UNEQUAL, topic=0.35)
_MIRROR = replace(_UNEQUAL, mirror=0.7)
WORLDS = {
    "nothing": World(),
    "drift": World(drift=2),
    "lengths": World(coupling=0.7, spread=1.4),
    "heavy-users": World(heavy=0.4),
    "two-tasks": replace(_UNEQUAL, tasks=0.4),
    "repeated-dyads": replace(_UNEQUAL, dyads=20),
    "shared-style": World(style=0.3, shared=0.5),
    "early-endings": replace(_UNEQUAL, shared=0.6, leaving=0.15, unlike_leave=True),
    "farewells": replace(_UNEQUAL, leaving=0.15, farewell=1),
    "topic": _TOPIC,
    "quick-topic": replace(_TOPIC, persistence=0.3),
    "monologue": replace(_TOPIC, style=0, shared=0.5, persistence=0.7),
    "quoting": replace(_UNEQUAL, quoting=0.3),
    "mirror": _MIRROR,
    "script": replace(_UNEQUAL, script=True),
    "user-leads-topic": replace(_TOPIC, led=True, persistence=0.5),
    "topic-model-follows": replace(_TOPIC, model=0.1),
    "mirror-model-follows": replace(_MIRROR, model=0.05),
    "model-adapts": World(model=0.4, wander=0.5),
    "user-adapts": World(user=0.4, wander=0.5),
    "both-adapt": World(user=0.15, model=0.4, wander=0.3),
    "growing": World(user=0.4, model=0.4, growing=True),
    "uneven": World(uneven=1, drift=2, coupling=0.7, spread=1.2),
    "own-drift": World(wander=0.5, lasting=0.99),
    "common-trend": World(trend=0.5),
    "nested": World(dyads=15, habit=0.4, shared=0.5, aged=0.01),
    "aged": World(aged=0.3),
    "age-moderates": World(aged=0.3, model=0.2, moderator="age"),
    "acts": World(acts=0.5),
    "act-moderates": World(acts=0.5, model=0.2, moderator="act"),
    "generic-openings": replace(_UNEQUAL, shared=0.5, generic=4),
    "priming": World(model=0.3, half_life=2, shared=0.3),
    "user-shifts": World(shift=0.4),
    "user-converges": World(sides=0.5, converges=0.3),
    "export": World(dyads=1, style=0, sides=0.5, months=24),
    "user-adopts": World(rare=0.001, shared=0.5, adopts=4),
    "varied": World(style=0, model=0.4, varies=True, talkative=0.5),
    "meeting": World(roles=4, dyads=20, topic=0.35),
    "meeting-one-follows": World(roles=4, dyads=20, topic=0.35, model=0.2),
}


def choose_world(name: str | World, user: float | None = None, model: float | None = None) -> World:
    if not isinstance(name, World) and name not in WORLDS:
        raise InputError(f"Unknown world {name!r}. Use one of: {', '.join(WORLDS)}.")
    world = name if isinstance(name, World) else WORLDS[name]
    world = replace(
        world,
        user=world.user if user is None else user,
        model=world.model if model is None else model,
    )
    if not (0 <= world.user <= 1 and 0 <= world.model <= 1):
        raise InputError("The share of words that follows the partner must be from 0 to 1.")
    if world.script and world.user:
        raise InputError("A user who reads a script cannot follow the partner too.")
    return world
