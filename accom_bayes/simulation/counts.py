"""A world's conversations as counts of function words, with no text."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from accom_bayes.corpus.covariates import Covariates
from accom_bayes.errors import InputError
from accom_bayes.features import Features
from accom_bayes.pairs import Turns
from accom_bayes.simulation.worlds import ACTS, ROLES, SIDES, World

# Share of all words in each category: roughly written English conversation.
RATES = {
    **{"i": 0.04, "we": 0.008, "you": 0.03, "third": 0.035, "connective": 0.005},
    **{"hedge": 0.01, "article": 0.07, "preposition": 0.09, "conjunction": 0.045},
    "negation": 0.015,
}
_BASE = np.log(np.array([*RATES.values()]) / (1 - sum(RATES.values())))
_GREETING = np.array([1, 0, 1.2, -0.8, -0.5, 0, -0.8, -0.6, -0.4, -0.3])
_I_NOT_YOU = np.array([1, 0, -1, 0, 0, 0, 0, 0, 0, 0])
_ANSWERING = 0.5  # in a meeting, the chance that the one who was answered speaks next
_SEASONS, _MONTHLY = 0.15, 0.7  # the sd of a month's style, and its correlation with the last
_SECTION = 3  # questions in a section of the script


@dataclass(frozen=True)
class _Study:
    """What is settled before anyone speaks: by conversation, and for the last two by turn too."""

    user: np.ndarray
    age: np.ndarray
    length: np.ndarray
    speaker: np.ndarray
    act: np.ndarray
    month: np.ndarray
    strength: np.ndarray
    wordy: np.ndarray

    @classmethod
    def of(cls, world: World, conversations: int, turns: int, rng: np.random.Generator) -> "_Study":
        age, length = np.exp(rng.normal(size=(2, conversations)) * [[0.5], [world.uneven]])
        length = np.ceil(turns * length / 10 + 1 if world.uneven else turns * length)
        speaker = np.tile(np.arange(2 * turns) % 2, (conversations, 1))
        for place in range(1, 2 * turns) if world.roles > 2 else ():
            anyone = (
                speaker[:, place - 1] + rng.integers(1, world.roles, conversations)
            ) % world.roles
            again = (rng.random(conversations) < _ANSWERING) & (place > 1)
            speaker[:, place] = np.where(again, speaker[:, place - 2], anyone)
        act = rng.integers(len(ACTS), size=speaker.shape)
        month, user = rng.random(conversations) * world.months, users(world, conversations)
        strength = rng.uniform(0, 2, conversations).round(3) ** world.varies
        wordy = np.exp(world.talkative * rng.normal(size=conversations))
        age, length = (30 * age).round(1), 2 * length.astype(int)
        return cls(user, age, length, speaker, act, month, strength, wordy)

    def share(self, world: World, place: int) -> np.ndarray:
        """Of each conversation's words at this place, how many follow the turn before."""
        speaker, source = self.speaker[:, place], self.speaker[:, place - 1]
        share = world.user * ((speaker == 0) & (source == 1)) + world.model * (
            (speaker == 1) & (source == 0)
        )
        moderated = {"age": self.age > 30, "act": self.act[:, place] == 0}.get(world.moderator, 1)
        grown = place / (self.act.shape[1] - 1) if world.growing else 1
        return (share * self.strength * moderated * grown)[:, None]


@dataclass(frozen=True)
class Simulated:
    """The measured `turns`, and how each was drawn.

    Attributes
    ----------
    counts, chances : (turn, category or other) its words, and the chances they were drawn with.
    shares : (turn,) how much of those chances came from the partner.
    """

    turns: Turns
    counts: np.ndarray
    chances: np.ndarray
    shares: np.ndarray


def users(world: World, conversations: int) -> np.ndarray:
    """Who holds each conversation."""
    user, heavy = (
        np.arange(conversations) % (world.dyads or conversations),
        int(world.heavy * conversations),
    )
    user[:heavy] = user[:heavy] % world.heavy_users
    return user


def simulate_turns(
    world: World, conversations: int, turns: int = 11, words: float = 30, seed: int = 0
) -> Turns:
    """Up to `turns` turns a side in each conversation, of median length `words`, measured.

    Quoting is a matter of text, and is not in these counts.
    """
    return simulated(world, conversations, turns, words, seed).turns


def simulated(world: World, conversations: int, turns: int, words: float, seed: int) -> Simulated:
    if min(conversations, turns, words) < 1:
        raise InputError("Conversations, turns and words must each be at least 1.")
    rng = np.random.default_rng(seed)
    study = _Study.of(world, conversations, turns, np.random.default_rng([seed, 2]))
    counts, chances, question, length = _speak(world, study, turns, words, rng)

    conversation, position = np.nonzero(
        np.arange(2 * turns) < np.minimum(length, study.length)[:, None]
    )
    speaker = study.speaker[conversation, position]
    side = pd.Categorical.from_codes(speaker, SIDES if world.roles == 2 else ROLES[: world.roles])
    layout = {
        "conversation": conversation,
        "speaker": side,
        "direction": side,
        "turn": pd.Series(speaker).groupby([conversation, speaker]).cumcount(),
        "partner": np.where(position > 0, np.arange(len(position)) - 1, -1),
        "person": np.where(speaker == 0, study.user[conversation], -1),
        "empty": False,
    }
    described = {
        "conversation": [f"simulated-{n}" for n in range(conversations)],
        "key": rng.integers(2**63, size=conversations).astype(np.uint64),
    }
    if world.tasks:
        described["task"] = np.array(["a", "b"])[np.arange(conversations) % 2]
    if world.aged:
        described["age"] = study.age
    if world.varies:
        described["strength"] = study.strength
    if world.months:
        described["date"] = (np.datetime64("2023-01-01") + (30.4 * study.month).astype(int)).astype(
            str
        )
    counts = counts[conversation, position]
    features = Features(
        values=counts[:, :-1],
        tokens=counts.sum(axis=-1),
        names=tuple(RATES),
        kind="counts",
        usable=np.ones(len(position), dtype=bool),
        left_out={},
        about={"extractor": "simulation"},
    )
    made = Turns.of(pd.DataFrame(layout), pd.DataFrame(described)).with_features(features)
    if world.acts:
        acts = pd.DataFrame(
            {"act": pd.Categorical.from_codes(study.act[conversation, position], ACTS)}
        )
        made = replace(made, covariates=Covariates(acts, frozenset(acts)))
    if world.script:
        signature = np.where(
            position % 2, made.own.signature, -1 - question[conversation, position // 2]
        )
        made = replace(made, own_words=replace(made.own, signature=signature))
    shares = np.hstack([study.share(world, place) for place in range(2 * turns)])
    return Simulated(made, counts, chances[conversation, position], shares[conversation, position])


def _speak(
    world: World, study: _Study, turns: int, words: float, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """By conversation: its counts and their chances, the script's questions, and its length."""
    user, length = study.user, 2 * turns
    shape, each = (len(user), len(RATES)), np.arange(len(user))
    # A heavy user brings the same habits, and the same task for the model, to every conversation.
    style = _BASE + world.style * rng.normal(size=(world.roles, *shape))[:, user]
    style += world.shared * rng.normal(size=shape)
    mood, size = rng.normal(size=(world.roles, *shape)), rng.normal(size=len(user))
    # A stream of their own, so that a seed's speakers are the same in every setting.
    (setting,) = rng.spawn(1)
    patience = setting.random((len(user), turns))
    ends = _length(patience < world.leaving)
    common = _common(world, ends, length, setting)
    question, read, answering = _script(len(user), turns, words / world.longer**0.5, setting)
    habit, trend = setting.normal(size=(2, *shape))
    ageing, *acting = setting.normal(size=(1 + len(ACTS), len(RATES)))
    style += world.habit * habit[user] + world.aged * np.outer(study.age / 15 - 2, ageing)
    common += world.trend * trend[:, None] * np.linspace(-1, 1, length)[:, None]
    common += world.acts * np.array(acting)[study.act]
    general, seasons = _general(world, study, *rng.spawn(1))
    counts = np.zeros((len(user), length, len(RATES) + 1), dtype=np.int32)
    chances = np.zeros(counts.shape)
    for place in range(length):
        side = study.speaker[:, place]
        early = np.exp(-place / 8)
        mood[side, each] = _follow(mood[side, each], world.lasting, rng)
        odds = style[side, each] + world.wander * mood[side, each] + world.drift * early * _GREETING
        odds += common[:, place] + world.script * answering[question[:, place // 2]]
        on = study.month[:, None] / world.months if world.months else place / (length - 1)
        chance = _chances(
            odds + np.where(side[:, None], general, world.converges * on * general + seasons)
        )
        if world.generic:
            chance += np.exp(-(place + 0.5) / world.generic) * (chance.mean(axis=0) - chance)
        if place:
            chance = _following(world, chance, study.share(world, place), counts[:, :place])
        if world.shift and place and not place % 2:
            heard, moved = counts[:, 1:place:2].sum(axis=1), world.shift * place / (length - 2)
            chance = (1 - moved) * chance + moved * heard / heard.sum(axis=1, keepdims=True)
        size = _follow(size, world.coupling, rng)
        tokens = words * np.exp(world.spread * size - 0.5 * world.drift * early)
        tokens *= study.wordy * np.exp(world.acts * (study.act[:, place] - 1))
        tokens = np.ceil(tokens * world.longer ** (side - 0.5)).astype(int)
        counts[:, place], chances[:, place] = rng.multinomial(tokens, chance), chance
        if world.script and not place % 2:
            counts[:, place] = read[question[:, place // 2]]
    if world.unlike_leave:
        unit = counts[..., :-1] / np.linalg.norm(counts[..., :-1] + 1e-9, axis=-1, keepdims=True)
        likeness = pd.DataFrame((unit[:, ::2] * unit[:, 1::2]).sum(axis=-1)).rank(pct=True)
        ends = _length(patience < 3 * world.leaving * (1 - likeness.to_numpy()) ** 2)
    return counts, chances, question, ends


def _following(world: World, chance: np.ndarray, share: np.ndarray, past: np.ndarray) -> np.ndarray:
    """The speaker's chances, with shares of them taken from the partner's turns, latest first."""
    heard = past[:, ::-2][:, : None if world.half_life else 1]
    rates = heard / heard.sum(axis=-1, keepdims=True)
    fading = 2 ** (-2 / world.half_life) if world.half_life else 0.0
    weights = (1 - fading) * fading ** np.arange(heard.shape[1])
    return (1 - share * weights.sum()) * chance + share * (weights @ rates)


def _general(
    world: World, study: _Study, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The log odds that all models share; and by conversation, those of the user's month."""
    general, months = world.sides * rng.normal(size=len(RATES)), [rng.normal(size=len(RATES))]
    for _ in range(world.months):
        months.append(_follow(months[-1], _MONTHLY, rng))
    return general, _SEASONS * bool(world.months) * np.array(months)[study.month.astype(int)]


def _common(world: World, ends: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """(conversation, turn, category) log odds that the setting adds, whoever is speaking."""
    shape = (len(ends), len(RATES))
    common, topic = np.zeros((len(ends), length, len(RATES))), rng.normal(size=shape)
    for place in range(length):
        if not place % 2:
            about_user = rng.choice([-1, 1], (len(ends), 1))
        if not (world.led and place % 2):
            topic = _follow(topic, world.persistence, rng)
        mirror = world.mirror * about_user * (-1) ** place * _I_NOT_YOU
        farewell = world.farewell * (place >= ends[:, None] - 2) * _GREETING
        common[:, place] = world.topic * topic + mirror + farewell
    task = np.where(np.arange(len(ends)) % 2, 1, -1)[:, None, None]
    return common + world.tasks * task * rng.normal(size=len(RATES))


def _script(
    conversations: int, turns: int, words: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each conversation's questions; and by question, its counts and the style of its answers."""
    sections = -(-turns // _SECTION)
    order = rng.permuted(np.tile(np.arange(sections), (conversations, 1)), axis=1)
    question = (_SECTION * order[..., None] + np.arange(_SECTION)).reshape(conversations, -1)
    asking, answering = 0.5 * rng.normal(size=(2, sections * _SECTION, len(RATES)))
    return question, rng.multinomial(int(np.ceil(words)), _chances(_BASE + asking)), answering


def _length(leaves: np.ndarray) -> np.ndarray:
    """Turns up to the first exchange after which the pair leaves."""
    return 2 * np.where(leaves.any(axis=1), leaves.argmax(axis=1) + 1, leaves.shape[1])


def _chances(log_odds: np.ndarray) -> np.ndarray:
    odds = np.column_stack([np.exp(log_odds), np.ones(len(log_odds))])
    return odds / odds.sum(axis=1, keepdims=True)


def _follow(last: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    return correlation * last + np.sqrt(1 - correlation**2) * rng.normal(size=last.shape)
